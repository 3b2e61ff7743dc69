"""Serialized messages: a cheap look at the header, and full decoding for the few that need it."""

import struct
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import SensorError

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF = "tf2_msgs/msg/TFMessage"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
FOXGLOVE_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FFMPEG_VIDEO = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
VIDEO_TYPES = FOXGLOVE_VIDEO, FFMPEG_VIDEO
IMAGE_TYPES = IMAGE, COMPRESSED_IMAGE, *VIDEO_TYPES
POSE_TYPES = ODOMETRY, POSE, "geometry_msgs/msg/PoseWithCovarianceStamped"
INPUT_TYPES = *IMAGE_TYPES, *POSE_TYPES, CAMERA_INFO, TF, POINT_CLOUD

# Those that rosbags may lack.
_DEFINITIONS = {
    TF: "geometry_msgs/TransformStamped[] transforms",
    FOXGLOVE_VIDEO: "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\n"
    "string format",
    FFMPEG_VIDEO: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\n"
    "uint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data",
}
_MAX_FRAME_ID_BYTES = 1024


@cache
def typestore(ros1: bool = False) -> Typestore:
    """Definitions of the types above, which are the same in every ROS 2 distribution."""
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for msgtype, text in _DEFINITIONS.items():
        if msgtype not in store.fielddefs:
            store.register(get_types_from_msg(text, msgtype))
    return store


def nanoseconds(stamp: Any) -> int:
    """A ROS Time or Duration message as an integer."""
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def frame_name(frame_id: str) -> str:
    return frame_id.strip().lstrip("/")


def corrupt(what: str) -> SensorError:
    return SensorError(
        f"{what} is truncated or corrupt.",
        "If this recurs, check the driver, the link or the recording.",
        "corrupt",
    )


class Header(NamedTuple):
    stamp_ns: int
    frame: str


@dataclass(frozen=True, eq=False)
class Packet:
    """One message as it travels or is stored: CDR, or ROS 1's format."""

    topic: str
    msgtype: str
    data: bytes
    ros1: bool = False

    def header(self) -> Header:
        """Read the leading header alone. Both formats put it after four bytes of their own."""
        at = 0 if self.ros1 and self.msgtype == FOXGLOVE_VIDEO else 4  # it has no sequence number
        try:
            order = "<" if self.ros1 or self.data[1] & 1 else ">"
            seconds, fraction_ns, length = struct.unpack_from(f"{order}iII", self.data, at)
            if length > min(_MAX_FRAME_ID_BYTES, len(self.data) - at - 12):
                raise ValueError("the frame id runs past the message")
            frame_id = bytes(self.data[at + 12 : at + 12 + length]).rstrip(b"\0").decode()
        except (IndexError, ValueError, struct.error) as error:
            raise corrupt(f"A header on {self.topic}") from error
        return Header(seconds * 10**9 + fraction_ns, frame_name(frame_id))

    def decode(self, leading: bool = False) -> Any:
        """With `leading`, the message may have more fields behind those of its known type."""
        if len(self.data) > limits.MESSAGE_BYTES:
            raise SensorError(
                f"A message on {self.topic} is over {limits.MESSAGE_BYTES:,} bytes.",
                "Lower the camera's resolution.",
                "image_size",
            )
        store = typestore(self.ros1)
        try:
            if leading and not self.ros1:
                kind = store.get_msgdef(self.msgtype)
                fields = kind.deserialize_cdr_le if self.data[1] & 1 else kind.deserialize_cdr_be
                return fields(self.data[4:], 0, kind.cls, store)[0]
            read = store.deserialize_ros1 if self.ros1 else store.deserialize_cdr
            return read(self.data, self.msgtype)
        except Exception as error:  # rosbags' generated readers fail in many ways on bad bytes
            raise corrupt(f"A message on {self.topic}") from error
