# Every setting at its default, from 'onecanvas config'.
/**:
  ros__parameters:
    # Configure and activate without a lifecycle manager.
    autostart: true

    model:
      # A folder, or a Hugging Face name with an optional @revision. none loads no model, and
      # measures.
      name: "BaranowskiBrt/OneCanvas-Qwen3-VL-8B"
      # LoRA adapters to merge into the model, in training order; named likewise.
      # adapters: []
      # auto (CUDA where it works, else the CPU), cpu, cuda or cuda:N.
      device: "auto"
      # auto takes bfloat16 where the hardware has it. One of: auto, bfloat16, float32.
      dtype: "auto"
      # Runs the language model in 8 or 4 bits, which changes its numbers: int8 least, nf4 most.
      # fp8 needs an Ada, Hopper or later GPU, and nf4 needs bitsandbytes. Training ignores it.
      # One of: none, int8, fp8, nf4.
      quantization: "none"
      # On a GPU, fuse kernels with torch.compile when warming up, where it can.
      compile: true
      # Pixel budget of a frame; the aspect is kept. Training used 320x240. One of: 320x240,
      # 640x480, native.
      image_size: "320x240"

    camera:
      # Look only for this driver's topic names. One of: auto, realsense, zed, oakd, turtlebot4,
      # orbbec, kinect, gazebo, isaac.
      preset: "auto"
      # Look only for topics under this name.
      namespace: ""
      # Colour topic; found if empty.
      rgb: ""
      # Depth image or PointCloud2 topic; found if empty. 'none' ignores any, and has depth
      # estimated.
      depth: ""
      # Colour calibration topic; found if empty.
      camera_info: ""
      # Depth calibration topic; found if empty.
      depth_info: ""
      # Which form of the image topics to take; auto prefers raw. One of: auto, raw, compressed.
      transport: "auto"
      # QoS of the subscriptions; auto follows the publishers. One of: auto, reliable,
      # best_effort.
      reliability: "auto"
      # Axes of the images' TF frame: optical (z forward) or body (x forward). auto takes optical,
      # unless the frames show that it is a body frame. One of: auto, optical, body.
      axes: "auto"
      # Whether the images are still distorted; auto reads 'rect' in a topic's name. One of: auto,
      # raw, rectified.
      lens: "auto"
      # [fx, fy, cx, cy] of the colour image as delivered, in place of CameraInfo.
      # intrinsics: []
      # TF frame of depth, in place of its header's.
      depth_frame: ""
      # Depth from here on is unknown, as for a range limit. (over 0)
      max_depth_m: 50.0
      # Multiplies depth, for a driver that sends neither integer millimetres nor float metres.
      # (over 0)
      depth_scale: 1.0
      # Depth is the distance along each pixel's ray, as from some simulators.
      depth_is_range: false
      # Multiplies the focal length of the calibration. (at least 0.1, at most 10)
      focal_scale: 1.0
      # Added to the stamps of images, to put them on the clock of TF. It is negative for a driver
      # that stamps them on arrival. (at least -1e+10, at most 1e+10)
      time_offset_s: 0.0
      # [roll, pitch, yaw] in radians by which the camera is turned from its mounting in TF, about
      # its own forward, left and up axes.
      # rotation: []

    frames:
      # The world frame, with z up. If empty: odom, else map or world.
      fixed: ""
      # The robot's frame, with x forward. If empty: base_link, else base_footprint, else the
      # frame that carries the camera through the world frame.
      base: ""
      # TF topic, with its _static twin beside it; found if empty.
      tf_topic: ""
      # Odometry or PoseStamped topic, used where TF has no poses of the robot; found if empty.
      # 'none' takes none.
      pose_topic: ""
      # The frame whose poses that topic gives. If empty: the one that it names, else the base.
      pose_frame: ""
      # Static transforms that TF lacks, each 'parent child x y z qx qy qz qw'.
      # static: []
      # How long transforms are remembered. (at least 2, at most 600)
      history_s: 10.0
      # Longest silence in TF to interpolate across, and the greatest age of the robot's pose at a
      # query. (over 0)
      max_gap_s: 1.0
      # Odometry that moves much faster than this has jumped. (over 0)
      max_speed_m_s: 10.0

    sync:
      # Largest difference between the stamps of a colour image and its depth. (at least 0, at
      # most 10)
      max_gap_s: 0.035
      # How long an image waits for its depth, calibration and transform. (over 0, at most 60)
      wait_s: 1.0

    depth:
      # Estimate depth for a camera that has none, or has lost it.
      fallback: true
      # A Depth Anything folder or Hugging Face name. auto takes DA3METRIC-LARGE where Depth
      # Anything 3 is installed, and V2 Metric Indoor Small otherwise.
      model: "auto"
      # Gives metres to a multi-view depth.model; auto chooses as above.
      metric_model: "auto"
      # Gives poses to a video or photos, unless depth.model is multi-view itself; auto takes
      # DA3-BASE.
      pose_model: "auto"
      # Keyframes that a multi-view model sees on a robot. (at least 1, at most 32)
      views: 4
      # How long colour must arrive without depth before that is estimated. (over 0, at most 60)
      wait_s: 3.0
      # Correct the scale of estimated depth from the floor and the robot's motion.
      refine_scale: true
      # Height of the base frame over the floor, for that correction and to find the floor. If
      # negative, base_footprint is on the floor, or else the base itself is. (at most 100)
      base_height_m: -1.0

    memory:
      # coverage stores many keyframes and shows a query those that best cover its surroundings.
      # rolling keeps the newest max_frames, moving or not, and drops no token. One of: coverage,
      # rolling.
      policy: "coverage"
      # Keyframes shown to a query. Training used 32. (at least 1, at most 256)
      max_frames: 32
      # Thins a query's canvas to this many tokens, by dropping repeated sightings of a surface; 0
      # keeps all. Training ignores it. (at least 0, at most 65536)
      max_tokens: 0
      # Room for stored keyframes, their features included. (over 0)
      budget_mb: 1000.0
      # Most keyframes stored, which bounds the time to choose among them. (at least 1, at most
      # 4096)
      max_stored: 256
      # Places where something appeared or went that are kept, each with two frames. (at least 0,
      # at most 256)
      max_changes: 64
      # Where ~/save, ~/load and autosave go by default. A node that starts in the same map picks
      # it up.
      file: ""
      # The node saves a changed memory this often, and on stopping; 0 never does. (at least 0)
      autosave_s: 0.0
      # Least time between a camera's keyframes. (at least 0, at most 3600)
      min_interval_s: 0.5
      # Camera travel that makes a new keyframe. (at least 0)
      min_move_m: 0.15
      # Camera rotation that makes a new keyframe. (at least 0)
      min_turn_rad: 0.15
      # How often a resting camera's view is compared with its newest keyframe. (at least 0, at
      # most 3600)
      recheck_s: 1.0
      # Check frames against the floor and each other, and correct them, set them aside or refuse
      # queries. If off, a loaded memory is not verified either.
      check_geometry: true

    query:
      # Longest answer, in tokens. (at least 1, at most 4096)
      max_new_tokens: 128
      # The node's deadline for an answer, queueing included. (over 0)
      timeout_s: 120.0
      # Refuse when the cameras have given no usable frame for this long. (over 0)
      max_frame_age_s: 30.0
      # Refuse when the robot has gone this far since a camera gave a usable frame. (over 0)
      max_frame_distance_m: 1.5
      # Refuse an origin outside all that has been seen. Benchmarks turn it off.
      check_origin: true
      # Queries that the node holds at one time. (at least 1, at most 1024)
      queue_depth: 16
      # Height of the robot origin over the base frame; 0 takes the camera's. (at least 0, at most
      # 100)
      origin_height_m: 0.0
      # Also ask the model whether each thing that a question names is there, and answer 'not
      # seen' to a firm no. Benchmarks turn it off.
      check_presence: true
      # The auto method asks the model where a measured answer has less than this. (at least 0, at
      # most 1)
      min_confidence: 0.7
      # This model, which reads what a question asks, or a folder with a copy of it.
      parser: "sentence-transformers/all-MiniLM-L6-v2"
      # How far a marked point may lie from the nearest token. (over 0)
      mark_radius_m: 0.5
      # An origin this near the cached one reuses its prefill. (at least 0)
      reuse_within_m: 0.02
      # The same for its heading. (at least 0)
      reuse_within_rad: 0.01
      # For this long, a moving robot's last canvas answers sizes, counts and distances between
      # things, unless it lacks something of the room; 0 never does. (at least 0)
      reuse_for_s: 30.0
      # The node prefills ahead of any question once the robot and its view have been still this
      # long; 0 never does. (at least 0)
      rest_s: 1.5

    views:
      # The three-view checkpoint, named like model.name. It is loaded at the first three-view
      # query.
      model: ""
      # Longest three-view answer, with its views and reasoning, in tokens. (at least 1, at most
      # 4096)
      max_new_tokens: 2048
      # Start the reasoning from the measured views of the nearest stack of boxes, and refuse
      # where there is none.
      measured: false

    locate:
      # A transformers object detector: a folder, or a Hugging Face name with an optional
      # @revision. auto takes OWLv2 on a GPU, and OWL-ViT on a CPU. It is fetched at the first
      # request.
      model: "auto"
      # A SigLIP model, named likewise, which checks what an OWL detector finds; or none.
      classifier: "google/siglip-base-patch16-224"
      # A SAM 2 model, named likewise, which outlines what an OWL detector finds; or none, to
      # outline it by depth alone.
      segmenter: "facebook/sam2.1-hiera-tiny"
      # Weakest detection that counts; 0 takes the usual one for the detector's kind. (at least 0)
      min_score: 0.0
      # Disk space for what the models make of each frame. The commands ask, locate, changes and
      # mcp take 2000 unless it is set. (at least 0)
      cache_mb: 0.0
      # After its first search, the node searches new keyframes in the background.
      index: true
      # For a detector that takes any size, as DETR does: a frame's short side is enlarged to
      # this. More finds smaller things, more slowly. (at least 64, at most 2048)
      min_side_px: 480
      # The node's deadline for a locate or a measured answer, queueing included. (over 0)
      timeout_s: 600.0
      # Of a circle round the base that holds the robot. (over 0, at most 2)
      robot_radius_m: 0.3
      # What hangs higher than this is no obstacle. (over 0, at most 5)
      robot_height_m: 1.8
      # Least gap between the robot at a goal and obstacles. (at least 0, at most 2)
      clearance_m: 0.15
      # Preferred distance from a goal to the object's outline. A goal lies up to 2 m farther
      # where the floor or the camera's view requires. (at least 0, at most 5)
      standoff_m: 0.8
      # Trust estimated depth to tell free floor from obstacles.
      goals_on_estimated_depth: false
