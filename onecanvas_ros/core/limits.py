"""Sizes past which input is refused. docs/limits.md lists the main ones for users."""

IMAGE_PIXELS = 4096 * 4096
MESSAGE_BYTES = 256 * 2**20
WAITING_MESSAGES = 64  # for each camera topic
CAMERAS = 16
CLOUDS = 4  # that give one camera its depth
TF_FRAMES = 4096
TF_SAMPLES = 100_000  # for each frame

WAITING_ESTIMATES = 16  # keyframes, over all cameras
UNPOSED_IMAGES = 256  # in one reconstruction
FOLDER_PHOTOS = 100_000
PHOTO_PIXELS = 170_000_000
VIDEO_FRAMES = 500_000

QUESTION_CHARACTERS = 4000
BURST_QUERIES = 1024
MARKS = 64
NEW_TOKENS = 4096
CANVAS_TOKENS = 65_536
POSITION_M = 1e8  # ten times the largest UTM northing

ROBOT_RADIUS_M = 2.0
LOCATE_NAMES = 32
LOCATE_NAME_CHARACTERS = 64
LOCATE_BOXES = 50  # of one frame: the best are kept
VIEWS_REQUESTS = 4
LOCATE_REQUESTS = 16  # that the node holds at one time

STORED_KEYFRAMES = 4096
CHANGES = 256
DOUBTFUL_CHANGES = 16  # kept besides, for a second view to confirm
MANIFEST_BYTES = 256 * 2**20

CONFIG_BYTES = 2**20
CONFIG_NESTING = 12
CONFIG_KEYS = 10_000

TABLE_BYTES = 256 * 2**20  # of questions or predictions
TABLE_ROWS = 1_000_000
YAML_TABLE_BYTES = 8 * 2**20
ANSWER_CHARACTERS = 65_536
