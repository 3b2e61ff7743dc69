"""Reads the points of a PointCloud2, and the time of each where a spinning lidar gives it."""

from typing import Any

import numpy as np

from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest.messages import Packet, corrupt, nanoseconds

_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=1))
_TIME_FIELDS = ("t", "time", "timestamp", "offset_time", "time_stamp")
_MOST_POINTS = 320_000  # a larger cloud is thinned to this
_LONGEST_SWEEP_S = 0.25


def decode_cloud(packet: Packet) -> tuple[np.ndarray, np.ndarray | None]:
    """(N, 3) float32 returns, and their seconds after the header's stamp."""
    message = packet.decode()
    fields = {each.name: each for each in message.fields if each.datatype in _TYPES}
    if not fields.keys() >= set("xyz"):
        raise SensorError(
            f"The clouds on {packet.topic} have no x, y and z.",
            "Name another topic in camera.depth, or set it to none.",
            "depth_encoding",
        )
    points_m = np.column_stack([_column(packet, message, fields[name]) for name in "xyz"])
    with np.errstate(all="ignore"):
        points_m = points_m.astype(np.float32)
        squares = np.einsum("ij,ij->i", points_m, points_m)
    returned = (squares > 0) & (squares < np.inf)  # a beam without a return is zeros or NaN
    timed = next((fields[name] for name in _TIME_FIELDS if name in fields), None)
    if timed is None or not returned.any():
        return points_m[returned], None
    times = _column(packet, message, timed)[returned]
    return points_m[returned], _seconds(times, nanoseconds(message.header.stamp) / 1e9)


def _column(packet: Packet, message: Any, field: Any) -> np.ndarray:
    dtype = np.dtype((">" if message.is_bigendian else "<") + _TYPES[field.datatype])
    height, width, step = message.height, message.width, message.point_step
    if not height * width:
        return np.zeros(0, dtype)
    try:
        if field.offset + dtype.itemsize > step:
            raise ValueError("the field runs past its point")
        strides = max(message.row_step, width * step), step
        values = np.ndarray((height, width), dtype, message.data, field.offset, strides)
    except (TypeError, ValueError) as error:
        raise corrupt(f"A cloud of {width}x{height} points on {packet.topic}") from error
    if values.size <= _MOST_POINTS:
        return values.ravel()
    # Steps of the golden ratio do not line up with a lidar's rings, as even steps do.
    chosen = np.sort(np.arange(_MOST_POINTS) * 0.6180339887498949 % 1 * values.size).astype(int)
    return np.asarray(values[chosen // width, chosen % width])


def _seconds(times: np.ndarray, stamp_s: float) -> np.ndarray | None:
    """Drivers count seconds or nanoseconds, from the header's stamp or from the epoch."""
    for unit_s in (1.0, 1e-9) if times.dtype.kind == "f" else (1e-9,):
        for zero_s in (0.0, stamp_s):
            seconds = times.astype(float) * unit_s - zero_s
            if np.abs(seconds).max() < _LONGEST_SWEEP_S and np.ptp(seconds) > 0.005:
                return seconds
    return None
