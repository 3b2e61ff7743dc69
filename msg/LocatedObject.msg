# One thing that was found, in the frame of the reply's header. Metres and radians.

string label
float32 confidence  # 0 to 1

geometry_msgs/Point position  # the centre of an upright box round what has been seen of it
geometry_msgs/Vector3 size    # along the box's axes
float64 heading               # of the box's x axis, within 45 degrees of the fixed frame's

float64 distance  # along the floor, from the robot to 'position'
float64 bearing   # from straight ahead, positive to the left

builtin_interfaces/Time last_seen
uint32 sightings
bool depth_estimated  # no depth sensor has measured it

geometry_msgs/PointStamped mark  # a point on it, for Query.marks

# Clear of remembered obstacles, on floor that was seen, facing the object. Its stamp is zero, which
# to TF means the latest. Without a goal its frame is empty, which no planner accepts.
bool has_goal
geometry_msgs/PoseStamped goal
string no_goal_reason

bool is_whole  # some view had all of it within the image; otherwise it may be larger than 'size'
uint8[] crop   # a JPEG file of its best view, at most 192 pixels long
