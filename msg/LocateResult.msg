# The outcome of a search. Each request gets exactly one.

std_msgs/Header header   # when the request arrived, and the fixed frame
string id
string text
LocatedObject[] objects  # in the order of the names, then nearest first; empty if there is none
LocatedObject[] gone     # where and when each was last seen; its place has since been seen empty
uint16 error_code        # one of the codes of Answer.msg
string error_msg         # the cause and the remedy
uint32 frames_searched
float32 seen_share       # 0 to 1, of the robot's surroundings
