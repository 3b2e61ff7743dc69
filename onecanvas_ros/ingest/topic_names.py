"""What the names that drivers give their topics say about them."""

import posixpath
import re

# How each driver's colour and depth topics end, best first.
PRESETS = {
    "realsense": (
        ["color/image_raw", "color/image_rect_raw"],
        ["aligned_depth_to_color/image_raw", "depth/image_rect_raw"],
    ),
    "zed": (["rgb/color/rect/image", "rgb/image_rect_color"], ["depth/depth_registered"]),
    "oakd": (["rgb/image_raw", "rgb/image_rect"], ["stereo/image_raw", "tof/image_raw"]),
    "turtlebot4": (
        ["rgb/image_raw", "rgb/preview/image_raw"],
        ["rgb/preview/depth", "stereo/image_raw"],
    ),
    "orbbec": (["color/image_raw"], ["depth/image_raw"]),
    "kinect": (["rgb/image_raw"], ["depth_to_rgb/image_raw", "depth/image_raw"]),
    "gazebo": (["image", "image_raw"], ["depth_image", "depth/image_raw"]),
    "isaac": (["rgb"], ["depth"]),
}
_STREAM_PART = re.compile(r"/(rgb|colou?r|left|right|mono|gr[ae]y)(_[^/]*)?(/.*)?$")
# These are matched against the last two parts of a name.
_DEPTH_NAME = re.compile(r"(?<!to_)depth(?!_cam)|^stereo/image_raw")
_ALIGNED_NAME = re.compile(r"to_(colou?r|rgb)|registered")
_SIDE_PRODUCT = re.compile(
    r"infra|(^|[/_])ir\d?([/_]|$)|confidence|disparity|to_depth|mask|segment|debug|overlay|thermal"
    r"|(^|/)panorama$"  # what this node, or another robot's, publishes
)
# A cloud of a map, of what a filter has picked out, or of this node's canvas is no sensor's view.
_DERIVED_CLOUD = re.compile(
    r"map|voxel|obstacle|ground|floor|marker|clearing|local|global|key_?frame|feature|corner|surf"
    r"|edge|landmark|fused|accumul|submap|cluster|segment|debug|particle|radar|sonar|bumper|cliff"
    r"|trajectory|path|(^|/)canvas$"
)
_OWN_POSE = re.compile(r"(^|[/_])(pose|odom(etry)?)([/_]|$)")
_OTHER_POSE = re.compile(
    r"goal|target|setpoint|initial|command|cmd|desired|reference|waypoint|amcl|marker|aruco|object"
    r"|person|grasp|dock|(^|[/_])(tags?|tool|tcp|ee|eef|gripper|hand)([/_]|$)"
)


def is_sensor_cloud(topic: str) -> bool:
    return not _DERIVED_CLOUD.search(_tail(topic)) and "costmap" not in topic


def cloud_merit(colour: str, cloud: str) -> tuple[int, ...]:
    """The camera's own comes first, and a driver's before what a filter has made of it."""
    is_changed = re.search("filter|crop|sampled|registered_|_registered$|deskew|merged", cloud)
    return shared_parts(colour, cloud), not is_changed


def is_robot_pose(topic: str, is_odometry: bool) -> bool:
    name = topic.lower()
    return (is_odometry or bool(_OWN_POSE.search(_tail(name)))) and not _OTHER_POSE.search(name)


def pose_merit(colour: str, topic: str, is_odometry: bool) -> tuple[int, ...]:
    """Smooth, fused odometry comes first."""
    return (
        is_odometry,
        not re.search("global|gps|gnss|map|raw|wheel", topic),
        bool(re.search("filtered|fused|combined|ekf", topic)),
        shared_parts(colour, topic),
        -topic.count("/"),
        topic.endswith("/odom"),
    )


def is_depth(stream: str) -> bool:
    return bool(_DEPTH_NAME.search(_tail(stream)))


def is_side_product(stream: str) -> bool:
    return bool(_SIDE_PRODUCT.search(_tail(stream)))


def _tail(stream: str) -> str:
    return "/".join(stream.lower().split("/")[1:][-2:])


def device(colour: str) -> str:
    """A stream's name up to the part that tells it from its camera's other streams."""
    return _STREAM_PART.sub("", posixpath.dirname(colour)) or "/"


def shared_parts(first: str, second: str) -> int:
    return len(posixpath.commonpath([first, second]).rstrip("/").split("/")) - 1


def colour_merit(depth: str, colour: str) -> tuple[int, ...]:
    tail = _tail(colour)
    return (
        shared_parts(depth, colour),
        not re.search("gray|grey|mono", colour),
        bool(re.search("(^|/)(rgb|colou?r)(/|$)", colour)),
        _preset_rank(colour, depth=False),
        "left" in tail,  # a stereo pair's depth is seen from the left
        tail.endswith("raw"),
    )


def depth_merit(colour: str, depth: str) -> tuple[int, ...]:
    tail = _tail(depth)
    aligned = bool(_ALIGNED_NAME.search(tail))
    return shared_parts(depth, colour), aligned, _preset_rank(depth, True), tail.endswith("raw")


def _preset_rank(stream: str, depth: bool) -> int:
    """Higher for a name that some driver lists earlier; a bare "image" says little."""
    ranks = (
        -rank if "/" in ending else -9
        for preset in PRESETS.values()
        for rank, ending in enumerate(preset[depth])
        if stream.endswith(f"/{ending}")
    )
    return max(ranks, default=-99)
