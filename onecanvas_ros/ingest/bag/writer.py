"""Composes serialized messages such as a robot sends, and writes them as a bag."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from onecanvas_ros.core.geometry import Pinhole
from onecanvas_ros.ingest.messages import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    TF,
    Packet,
    typestore,
)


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


def compressed(stamp_ns: int, frame: str, label: str, data: bytes) -> Any:
    return build(COMPRESSED_IMAGE, header(stamp_ns, frame), label, np.frombuffer(data, np.uint8))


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
