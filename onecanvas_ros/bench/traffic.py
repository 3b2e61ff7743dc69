"""Serialized messages such as a robot sends, and a bag of them."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from onecanvas_ros.bench import room
from onecanvas_ros.geometry import Pinhole
from onecanvas_ros.sensors.messages import CAMERA_INFO, IMAGE, TF, Packet, typestore

RGB, DEPTH = "/camera/color/image_raw", "/camera/aligned_depth_to_color/image_raw"
INFO = "/camera/color/camera_info"
TYPES = {RGB: IMAGE, DEPTH: IMAGE, INFO: CAMERA_INFO, "/tf": TF, "/tf_static": TF}
OPTICAL = "camera_color_optical_frame"
_VIEWS = 40  # around the lap


def build(msgtype: str, *fields: Any, **named: Any) -> Any:
    return typestore().types[msgtype](*fields, **named)


def header(stamp_ns: int, frame: str) -> Any:
    stamp = build("builtin_interfaces/msg/Time", *divmod(stamp_ns, 10**9))
    return build("std_msgs/msg/Header", stamp, frame)


def pack(topic: str, message: Any) -> Packet:
    data = typestore().serialize_cdr(message, message.__msgtype__)
    return Packet(topic, message.__msgtype__, bytes(data))


def image(stamp_ns: int, frame: str, pixels: np.ndarray, encoding: str) -> Any:
    rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1)
    height, width = pixels.shape[:2]
    return build(
        IMAGE, header(stamp_ns, frame), height, width, encoding, 0, rows.shape[1], rows.ravel()
    )


def camera_info(stamp_ns: int, frame: str, camera: Pinhole, width: int, height: int) -> Any:
    return build(
        CAMERA_INFO,
        header(stamp_ns, frame),
        height,
        width,
        "plumb_bob",
        d=np.zeros(5),
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([camera.matrix, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=build("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False),
    )


def transforms(stamp_ns: int, *links: tuple[str, str, Sequence[float]]) -> Any:
    """A TF message; each link is a parent, a child and (x, y, z, qx, qy, qz, qw)."""

    def stamped(parent: str, child: str, pose: Sequence[float]) -> Any:
        at = build("geometry_msgs/msg/Vector3", *pose[:3])
        turn = build("geometry_msgs/msg/Quaternion", *pose[3:])
        transform = build("geometry_msgs/msg/Transform", at, turn)
        return build(
            "geometry_msgs/msg/TransformStamped", header(stamp_ns, parent), child, transform
        )

    return build(TF, [stamped(*link) for link in links])


class Robot:
    """Sends colour and depth at 30 Hz and TF at 200 Hz, from views rendered beforehand."""

    def __init__(self, width: int, height: int, views: int = _VIEWS) -> None:
        self._info = pack(INFO, camera_info(0, OPTICAL, room.lens(width, height), width, height))
        self._views = [
            (
                pack(RGB, image(0, OPTICAL, frame.rgb, "rgb8")),
                pack(DEPTH, image(0, OPTICAL, (frame.depth_m * 1000).astype("<u2"), "16UC1")),
            )
            for frame in room.lap(views, width, height)
        ]

    def packets(
        self, start_ns: int, seconds: float, driving: bool = True
    ) -> Iterator[tuple[float, Packet]]:
        """Each with its seconds from the start. A driving robot steps on twice a second."""
        yield 0.0, pack("/tf_static", transforms(0, ("base_link", OPTICAL, room.BASE_FROM_CAMERA)))
        for tick in range(round(seconds * 600) + 1):
            stamp_ns, view = (
                start_ns + tick * 10**9 // 600,
                tick // 300 * driving % len(self._views),
            )
            if tick % 3 == 0:
                pose = room.base_pose(view / len(self._views))
                yield tick / 600, pack("/tf", transforms(stamp_ns, ("odom", "base_link", pose)))
            if tick % 20 == 10:
                stamp = struct.pack("<iI", *divmod(stamp_ns, 10**9))
                for each in (self._info, *self._views[view]):
                    data = b"".join([each.data[:4], stamp, memoryview(each.data)[12:]])
                    yield tick / 600, Packet(each.topic, each.msgtype, data)


def write_bag(
    path: Path, packets: Iterable[tuple[float, Packet]], start_ns: int, storage: str = "MCAP"
) -> Path:
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        connections = {}
        for elapsed_s, packet in packets:
            if packet.topic not in connections:
                connections[packet.topic] = writer.add_connection(
                    packet.topic, packet.msgtype, typestore=typestore()
                )
            writer.write(connections[packet.topic], start_ns + round(elapsed_s * 1e9), packet.data)
    return path
