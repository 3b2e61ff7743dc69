# A question about the robot's surroundings. Zero or empty means the configured default.

uint8 METHOD_CANVAS=0      # asks the model; with the model none, as METHOD_MEASURED
uint8 METHOD_THREE_VIEW=1  # reasons from the views of a camera's newest picture; needs views.model
uint8 METHOD_MEASURED=2    # from depth and a detector, with evidence
uint8 METHOD_AUTO=3        # measures where the evidence is strong, and else asks the model

uint8 ORIGIN_ROBOT=0     # the base's position and heading, at camera height
uint8 ORIGIN_POSE=1      # the position and heading of 'pose'
uint8 ORIGIN_CAMERA=2    # the newest keyframe of 'camera', facing along its optical axis
uint8 ORIGIN_CENTROID=3  # the mean camera position, facing the fixed frame's +y

string id  # generated if empty
string question
uint8 method
uint8 origin_mode

# ORIGIN_POSE only. Any TF frame, or the fixed frame if empty. A zero stamp means now.
geometry_msgs/PoseStamped pose

# ORIGIN_CAMERA and METHOD_THREE_VIEW only. Empty means the camera of the newest keyframe.
string camera

# Things that the question points at, one for each <|object_ref_start|> in it, in order.
geometry_msgs/PointStamped[] marks

uint32 max_new_tokens
builtin_interfaces/Duration max_frame_age  # of the newest frame
builtin_interfaces/Duration timeout        # includes queueing
