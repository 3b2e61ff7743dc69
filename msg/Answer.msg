# The outcome of a Query. Each query gets exactly one.

uint16 NONE=0            # success
uint16 INVALID_QUERY=1   # an empty or overlong question, a bad pose or mark, an unknown mode
uint16 NOT_ACTIVE=2      # the node is loading, inactive or shutting down
uint16 BUSY=3            # the query queue is full
uint16 TF_ERROR=4        # the origin's transform is missing or outdated
uint16 NO_FRAMES=5       # nothing usable has been seen, or nothing around the origin
uint16 STALE_FRAMES=6    # the newest frame is older than max_frame_age, or from far away
uint16 TIMEOUT=7         # 'text' holds what was generated so far
uint16 CANCELED=8        # 'text' holds what was generated so far
uint16 OUT_OF_MEMORY=9   # even after dropping the cache and trying again
uint16 INTERNAL=10       # a fault in the node; its log has the traceback
uint16 BAD_GEOMETRY=11   # depth, calibration or TF is wrong, and cannot be corrected
uint16 NOT_MEASURABLE=12 # METHOD_MEASURED cannot answer this; 'error_msg' says what it can
uint16 NO_MODEL=13       # a model that this needs cannot be downloaded or loaded

uint8 DEPTH_NONE=0       # the query failed
uint8 DEPTH_SENSOR=1     # every frame used had a sensor's depth
uint8 DEPTH_ESTIMATED=2  # a model estimated the depth of every frame used
uint8 DEPTH_MIXED=3      # some of each

std_msgs/Header header  # when the query arrived, and the fixed frame
string id
string question
string text       # "not seen" if it asks about a thing that has not been; a count is then "0"
float64 value     # the number in the text, in SI units; NaN unless there is exactly one
string unit       # m, m2 or empty
string reasoning  # METHOD_THREE_VIEW: a line for each view, then the steps to the answer

uint16 error_code
string error_msg  # the cause and the remedy

geometry_msgs/Pose origin  # as actually used
uint32 frames_used
uint32 canvas_tokens
uint32 generated_tokens
builtin_interfaces/Duration newest_frame_age
builtin_interfaces/Duration oldest_frame_age
uint8 depth_source

float32 queue_s
float32 canvas_s  # or the whole of measuring
float32 prefill_s
float32 decode_s
bool cache_hit  # the canvas was not prefilled again
bool truncated  # max_new_tokens cut the text short
string model    # checkpoint and revision; for a measured answer, the models that found the objects

uint8 method              # the one that answered, as in Query; never METHOD_AUTO
float32 confidence        # 0 to 1
float32 seen_share        # 0 to 1, of the origin's surroundings, or of the side that was asked about
LocatedObject[] evidence  # the objects that a measured answer rests on
bool geometry_checked     # the robot has driven and turned, and its views confirm depth and poses
