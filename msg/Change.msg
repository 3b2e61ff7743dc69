# A place where something appeared or went, in the frame of the reply's header. Metres and radians.

bool appeared  # else it went
string label   # empty unless the detector knows the thing

geometry_msgs/Point position  # the centre of a box round what was seen to change
geometry_msgs/Vector3 size    # along the fixed frame's axes
float64 distance              # along the floor, from the robot to 'position'
float64 bearing               # from straight ahead, positive to the left

builtin_interfaces/Time last_unchanged  # it happened between these two
builtin_interfaces/Time noticed

uint8[] crop_before  # JPEG files, at most 192 pixels long
uint8[] crop_after
