"""Every setting, with its type, default and description."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import ConfigError
from onecanvas_ros.core.geometry import FARTHEST_M, Pinhole, is_valid_pose

RELEASED_MODEL = "BaranowskiBrt/OneCanvas-Qwen3-VL-8B"


def _check_intrinsics(values: tuple[float, ...]) -> tuple[float, ...]:
    if values and not (len(values) == 4 and Pinhole(*values).is_usable):
        raise ValueError("expected [fx, fy, cx, cy] with positive focal lengths")
    return values


def _check_rotation(values: tuple[float, ...]) -> tuple[float, ...]:
    if values and not (len(values) == 3 and max(map(abs, values)) <= math.tau):
        raise ValueError("expected [roll, pitch, yaw] in radians")
    return values


def _check_transform(text: str) -> str:
    words = text.split()
    if len(words) != 9 or not is_valid_pose([float(word) for word in words[2:]]):
        raise ValueError("expected 'parent child x y z qx qy qz qw' with a unit quaternion")
    return text


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class ModelConfig(Section):
    name: str = Field(
        default=RELEASED_MODEL,
        min_length=1,
        description="A folder, or a Hugging Face name with an optional @revision. none loads no "
        "model, and measures.",
    )
    adapters: tuple[str, ...] = Field(
        default=(),
        description="LoRA adapters to merge into the model, in training order; named likewise.",
    )
    device: str = Field(
        default="auto",
        pattern=r"^(auto|cpu|cuda(:\d+)?)$",
        description="auto (CUDA where it works, else the CPU), cpu, cuda or cuda:N.",
    )
    dtype: Literal["auto", "bfloat16", "float32"] = Field(
        default="auto", description="auto takes bfloat16 where the hardware has it."
    )
    quantization: Literal["none", "int8", "fp8", "nf4"] = Field(
        default="none",
        description="Runs the language model in 8 or 4 bits, which changes its numbers: int8 "
        "least, nf4 most. fp8 needs an Ada, Hopper or later GPU, and nf4 needs bitsandbytes. "
        "Training ignores it.",
    )
    compile: bool = Field(
        default=True,
        description="On a GPU, fuse kernels with torch.compile when warming up, where it can.",
    )
    image_size: Literal["320x240", "640x480", "native"] = Field(
        default="320x240",
        description="Pixel budget of a frame; the aspect is kept. Training used 320x240.",
    )

    @property
    def is_none(self) -> bool:
        return self.name.lower() == "none"

    @property
    def pixel_budget(self) -> float:
        if self.image_size == "native":
            return math.inf
        return math.prod(int(side) for side in self.image_size.split("x"))


class CameraConfig(Section):
    preset: Literal[
        "auto", "realsense", "zed", "oakd", "turtlebot4", "orbbec", "kinect", "gazebo", "isaac"
    ] = Field(default="auto", description="Look only for this driver's topic names.")
    namespace: str = Field(default="", description="Look only for topics under this name.")
    rgb: str = Field(default="", description="Colour topic; found if empty.")
    depth: str = Field(
        default="",
        description="Depth image or PointCloud2 topic; found if empty. 'none' ignores any, and "
        "has depth estimated.",
    )
    camera_info: str = Field(default="", description="Colour calibration topic; found if empty.")
    depth_info: str = Field(default="", description="Depth calibration topic; found if empty.")
    transport: Literal["auto", "raw", "compressed"] = Field(
        default="auto", description="Which form of the image topics to take; auto prefers raw."
    )
    reliability: Literal["auto", "reliable", "best_effort"] = Field(
        default="auto", description="QoS of the subscriptions; auto follows the publishers."
    )
    axes: Literal["auto", "optical", "body"] = Field(
        default="auto",
        description="Axes of the images' TF frame: optical (z forward) or body (x forward). "
        "auto takes optical, unless the frames show that it is a body frame.",
    )
    lens: Literal["auto", "raw", "rectified"] = Field(
        default="auto",
        description="Whether the images are still distorted; auto reads 'rect' in a topic's name.",
    )
    intrinsics: Annotated[tuple[float, ...], AfterValidator(_check_intrinsics)] = Field(
        default=(),
        description="[fx, fy, cx, cy] of the colour image as delivered, in place of CameraInfo.",
    )
    depth_frame: str = Field(default="", description="TF frame of depth, in place of its header's.")
    max_depth_m: float = Field(
        default=FARTHEST_M, gt=0, description="Depth from here on is unknown, as for a range limit."
    )
    depth_scale: float = Field(
        default=1.0,
        gt=0,
        description="Multiplies depth, for a driver that sends neither integer millimetres nor "
        "float metres.",
    )
    depth_is_range: bool = Field(
        default=False,
        description="Depth is the distance along each pixel's ray, as from some simulators.",
    )
    focal_scale: float = Field(
        default=1.0, ge=0.1, le=10, description="Multiplies the focal length of the calibration."
    )
    time_offset_s: float = Field(
        default=0.0,
        ge=-1e10,
        le=1e10,
        description="Added to the stamps of images, to put them on the clock of TF. It is negative "
        "for a driver that stamps them on arrival.",
    )
    rotation: Annotated[tuple[float, ...], AfterValidator(_check_rotation)] = Field(
        default=(),
        description="[roll, pitch, yaw] in radians by which the camera is turned from its mounting "
        "in TF, about its own forward, left and up axes.",
    )


class FramesConfig(Section):
    fixed: str = Field(
        default="",
        description="The world frame, with z up. If empty: odom, else map or world.",
    )
    base: str = Field(
        default="",
        description="The robot's frame, with x forward. If empty: base_link, else base_footprint, "
        "else the frame that carries the camera through the world frame.",
    )
    tf_topic: str = Field(
        default="", description="TF topic, with its _static twin beside it; found if empty."
    )
    pose_topic: str = Field(
        default="",
        description="Odometry or PoseStamped topic, used where TF has no poses of the robot; found "
        "if empty. 'none' takes none.",
    )
    pose_frame: str = Field(
        default="",
        description="The frame whose poses that topic gives. If empty: the one that it names, else "
        "the base.",
    )
    static: tuple[Annotated[str, AfterValidator(_check_transform)], ...] = Field(
        default=(),
        description="Static transforms that TF lacks, each 'parent child x y z qx qy qz qw'.",
    )
    history_s: float = Field(
        default=10.0, ge=2, le=600, description="How long transforms are remembered."
    )
    max_gap_s: float = Field(
        default=1.0,
        gt=0,
        description="Longest silence in TF to interpolate across, and the greatest age of the "
        "robot's pose at a query.",
    )
    max_speed_m_s: float = Field(
        default=10.0, gt=0, description="Odometry that moves much faster than this has jumped."
    )


class SyncConfig(Section):
    max_gap_s: float = Field(
        default=0.035,
        ge=0,
        le=10,
        description="Largest difference between the stamps of a colour image and its depth.",
    )
    wait_s: float = Field(
        default=1.0,
        gt=0,
        le=60,
        description="How long an image waits for its depth, calibration and transform.",
    )


class DepthConfig(Section):
    fallback: bool = Field(
        default=True, description="Estimate depth for a camera that has none, or has lost it."
    )
    model: str = Field(
        default="auto",
        min_length=1,
        description="A Depth Anything folder or Hugging Face name. auto takes DA3METRIC-LARGE "
        "where Depth Anything 3 is installed, and V2 Metric Indoor Small otherwise.",
    )
    metric_model: str = Field(
        default="auto",
        min_length=1,
        description="Gives metres to a multi-view depth.model; auto chooses as above.",
    )
    pose_model: str = Field(
        default="auto",
        min_length=1,
        description="Gives poses to a video or photos, unless depth.model is multi-view itself; "
        "auto takes DA3-BASE.",
    )
    views: int = Field(
        default=4, ge=1, le=32, description="Keyframes that a multi-view model sees on a robot."
    )
    wait_s: float = Field(
        default=3.0,
        gt=0,
        le=60,
        description="How long colour must arrive without depth before that is estimated.",
    )
    refine_scale: bool = Field(
        default=True,
        description="Correct the scale of estimated depth from the floor and the robot's motion.",
    )
    base_height_m: float = Field(
        default=-1.0,
        le=100,
        description="Height of the base frame over the floor, for that correction and to find the "
        "floor. If negative, base_footprint is on the floor, or else the base itself is.",
    )


class MemoryConfig(Section):
    policy: Literal["coverage", "rolling"] = Field(
        default="coverage",
        description="coverage stores many keyframes and shows a query those that best cover its "
        "surroundings. rolling keeps the newest max_frames, moving or not, and drops no token.",
    )
    max_frames: int = Field(
        default=32, ge=1, le=256, description="Keyframes shown to a query. Training used 32."
    )
    max_tokens: int = Field(
        default=0,
        ge=0,
        le=limits.CANVAS_TOKENS,
        description="Thins a query's canvas to this many tokens, by dropping repeated sightings of "
        "a surface; 0 keeps all. Training ignores it.",
    )
    budget_mb: float = Field(
        default=1000.0, gt=0, description="Room for stored keyframes, their features included."
    )
    max_stored: int = Field(
        default=256,
        ge=1,
        le=limits.STORED_KEYFRAMES,
        description="Most keyframes stored, which bounds the time to choose among them.",
    )
    max_changes: int = Field(
        default=64,
        ge=0,
        le=limits.CHANGES,
        description="Places where something appeared or went that are kept, each with two frames.",
    )
    file: str = Field(
        default="",
        description="Where ~/save, ~/load and autosave go by default. A node that starts in the "
        "same map picks it up.",
    )
    autosave_s: float = Field(
        default=0.0,
        ge=0,
        description="The node saves a changed memory this often, and on stopping; 0 never does.",
    )
    min_interval_s: float = Field(
        default=0.5, ge=0, le=3600, description="Least time between a camera's keyframes."
    )
    min_move_m: float = Field(
        default=0.15,
        ge=0,
        description="Camera travel that makes a new keyframe.",
    )
    min_turn_rad: float = Field(
        default=0.15, ge=0, description="Camera rotation that makes a new keyframe."
    )
    recheck_s: float = Field(
        default=1.0,
        ge=0,
        le=3600,
        description="How often a resting camera's view is compared with its newest keyframe.",
    )
    check_geometry: bool = Field(
        default=True,
        description="Check frames against the floor and each other, and correct them, set them "
        "aside or refuse queries. If off, a loaded memory is not verified either.",
    )

    @model_validator(mode="after")
    def _autosave_has_a_file(self) -> "MemoryConfig":
        if self.autosave_s and not self.file:
            raise ConfigError("memory.autosave_s is set, but memory.file is not.", "Set both.")
        return self


class QueryConfig(Section):
    max_new_tokens: int = Field(
        default=128, ge=1, le=limits.NEW_TOKENS, description="Longest answer, in tokens."
    )
    timeout_s: float = Field(
        default=120.0, gt=0, description="The node's deadline for an answer, queueing included."
    )
    max_frame_age_s: float = Field(
        default=30.0,
        gt=0,
        description="Refuse when the cameras have given no usable frame for this long.",
    )
    max_frame_distance_m: float = Field(
        default=1.5,
        gt=0,
        description="Refuse when the robot has gone this far since a camera gave a usable frame.",
    )
    check_origin: bool = Field(
        default=True,
        description="Refuse an origin outside all that has been seen. Benchmarks turn it off.",
    )
    queue_depth: int = Field(
        default=16, ge=1, le=1024, description="Queries that the node holds at one time."
    )
    origin_height_m: float = Field(
        default=0.0,
        ge=0,
        le=100,
        description="Height of the robot origin over the base frame; 0 takes the camera's.",
    )
    check_presence: bool = Field(
        default=True,
        description="Also ask the model whether each thing that a question names is there, and "
        "answer 'not seen' to a firm no. Benchmarks turn it off.",
    )
    min_confidence: float = Field(
        default=0.7,
        ge=0,
        le=1,
        description="The auto method asks the model where a measured answer has less than this.",
    )
    parser: str = Field(
        default="sentence-transformers/all-MiniLM-L6-v2",
        min_length=1,
        description="This model, which reads what a question asks, or a folder with a copy of it.",
    )
    mark_radius_m: float = Field(
        default=0.5, gt=0, description="How far a marked point may lie from the nearest token."
    )
    reuse_within_m: float = Field(
        default=0.02, ge=0, description="An origin this near the cached one reuses its prefill."
    )
    reuse_within_rad: float = Field(default=0.01, ge=0, description="The same for its heading.")
    reuse_for_s: float = Field(
        default=30.0,
        ge=0,
        description="For this long, a moving robot's last canvas answers sizes, counts and "
        "distances between things, unless it lacks something of the room; 0 never does.",
    )
    rest_s: float = Field(
        default=1.5,
        ge=0,
        description="The node prefills ahead of any question once the robot and its view have "
        "been still this long; 0 never does.",
    )


class ViewsConfig(Section):
    model: str = Field(
        default="",
        description="The three-view checkpoint, named like model.name. It is loaded at the first "
        "three-view query.",
    )
    max_new_tokens: int = Field(
        default=2048,
        ge=1,
        le=limits.NEW_TOKENS,
        description="Longest three-view answer, with its views and reasoning, in tokens.",
    )
    measured: bool = Field(
        default=False,
        description="Start the reasoning from the measured views of the nearest stack of boxes, "
        "and refuse where there is none.",
    )


class LocateConfig(Section):
    model: str = Field(
        default="auto",
        min_length=1,
        description="A transformers object detector: a folder, or a Hugging Face name with an "
        "optional @revision. auto takes OWLv2 on a GPU, and OWL-ViT on a CPU. It is fetched at "
        "the first request.",
    )
    classifier: str = Field(
        default="google/siglip-base-patch16-224",
        min_length=1,
        description="A SigLIP model, named likewise, which checks what an OWL detector finds; or "
        "none.",
    )
    segmenter: str = Field(
        default="facebook/sam2.1-hiera-tiny",
        min_length=1,
        description="A SAM 2 model, named likewise, which outlines what an OWL detector finds; or "
        "none, to outline it by depth alone.",
    )
    min_score: float = Field(
        default=0.0,
        ge=0,
        lt=1,
        description="Weakest detection that counts; 0 takes the usual one for the detector's kind.",
    )
    cache_mb: float = Field(
        default=0.0,
        ge=0,
        description="Disk space for what the models make of each frame. The commands ask, locate, "
        "changes and mcp take 2000 unless it is set.",
    )
    index: bool = Field(
        default=True,
        description="After its first search, the node searches new keyframes in the background.",
    )
    min_side_px: int = Field(
        default=480,
        ge=64,
        le=2048,
        description="For a detector that takes any size, as DETR does: a frame's short side is "
        "enlarged to this. More finds smaller things, more slowly.",
    )
    timeout_s: float = Field(
        default=600.0,
        gt=0,
        description="The node's deadline for a locate or a measured answer, queueing included.",
    )
    robot_radius_m: float = Field(
        default=0.3,
        gt=0,
        le=limits.ROBOT_RADIUS_M,
        description="Of a circle round the base that holds the robot.",
    )
    robot_height_m: float = Field(
        default=1.8, gt=0, le=5, description="What hangs higher than this is no obstacle."
    )
    clearance_m: float = Field(
        default=0.15, ge=0, le=2, description="Least gap between the robot at a goal and obstacles."
    )
    standoff_m: float = Field(
        default=0.8,
        ge=0,
        le=5,
        description="Preferred distance from a goal to the object's outline. A goal lies up to 2 m "
        "farther where the floor or the camera's view requires.",
    )
    goals_on_estimated_depth: bool = Field(
        default=False, description="Trust estimated depth to tell free floor from obstacles."
    )
