"""What the names that drivers give their image streams say about them."""

import posixpath
import re

# How each driver's colour and depth topics end, best first.
PRESETS = {
    "realsense": (
        ["color/image_raw", "color/image_rect_raw"],
        ["aligned_depth_to_color/image_raw", "depth/image_rect_raw"],
    ),
    "zed": (["rgb/color/rect/image", "rgb/image_rect_color"], ["depth/depth_registered"]),
    "oakd": (["rgb/image_raw", "rgb/image_rect"], ["stereo/image_raw"]),
    "turtlebot4": (
        ["rgb/image_raw", "rgb/preview/image_raw"],
        ["rgb/preview/depth", "stereo/image_raw"],
    ),
    "orbbec": (["color/image_raw"], ["depth/image_raw"]),
    "kinect": (["rgb/image_raw"], ["depth_to_rgb/image_raw", "depth/image_raw"]),
    "gazebo": (["image"], ["depth_image"]),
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
