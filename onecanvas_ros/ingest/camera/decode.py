"""Decodes colour and depth messages, raw or compressed, trusting each one's own encoding."""

import io
import re
import struct
import warnings
from typing import Any

import cv2
import numpy as np
from PIL import Image

from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.core.records import check_image_size
from onecanvas_ros.ingest.camera.rvl import decode_rvl
from onecanvas_ros.ingest.messages import FFMPEG_VIDEO, IMAGE, VIDEO_TYPES, Packet, corrupt

# ROS names a Bayer pattern from its first pixel, and OpenCV from the pixel diagonally next.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB_EA,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB_EA,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB_EA,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB_EA,
}
_FAMILIES = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{name: (1, code) for name, code in _BAYER.items()},
}
# Encoding: element type, channels, and OpenCV's conversion to RGB.
_COLOUR = {
    **{
        f"{name}{bits}": (f"u{bits // 8}", *rest)
        for name, rest in _FAMILIES.items()
        for bits in (8, 16)
    },
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    **dict.fromkeys(("uyvy", "yuv422"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    "8UC1": ("u1", 1, cv2.COLOR_GRAY2RGB),
    "8UC3": ("u1", 3, cv2.COLOR_BGR2RGB),  # OpenCV's own order, as cv_bridge passes it through
    "8UC4": ("u1", 4, cv2.COLOR_BGRA2RGB),
}
_DEPTH = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
_CHANNELS_AS_DECODED = {1: "mono8", 3: "bgr8", 4: "bgra8"}


def encoding_of(packet: Packet) -> str:
    """An image's encoding; for a compressed one, what it was before compression."""
    message = packet.decode()
    label = message.encoding if packet.msgtype in (IMAGE, FFMPEG_VIDEO) else message.format
    return str(label).split(";")[0].strip()


def is_video(packet: Packet) -> bool:
    """Some encoders, such as Isaac ROS's, send video as CompressedImage."""
    return packet.msgtype in VIDEO_TYPES or (
        packet.msgtype != IMAGE
        and bool(re.search(r"(?i)[hx]\.?26[45]|hevc", packet.decode().format))
    )


def is_depth_encoding(encoding: str) -> bool:
    return encoding in _DEPTH


def decode_colour(packet: Packet) -> np.ndarray:
    """(H, W, 3) uint8 RGB."""
    message = packet.decode()
    if packet.msgtype == IMAGE:
        encoding = message.encoding
        if encoding not in _COLOUR:
            raise SensorError(
                f"{packet.topic} has the encoding {encoding!r}, which is no known colour format.",
                "Set camera.rgb to a topic with rgb8, bgr8, mono8, YUV 4:2:2 or Bayer images.",
                "colour_encoding",
            )
        pixels = _raw_pixels(packet.topic, message, *_COLOUR[encoding][:2])
    else:
        # The file holds true colours whatever the original encoding was, but a mosaic stays one.
        pixels = np.atleast_3d(_decompress(packet.topic, message.data))
        original = message.format.split(";")[0].strip()
        mosaic = pixels.shape[2] == 1 and original in _COLOUR and original.startswith("bayer")
        encoding = original if mosaic else _CHANNELS_AS_DECODED[pixels.shape[2]]
    if pixels.dtype.itemsize == 2:
        pixels = (pixels >> 8).astype(np.uint8)
    conversion = _COLOUR[encoding][2]
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise corrupt(f"A {encoding} image on {packet.topic}") from error


def decode_depth(packet: Packet) -> np.ndarray:
    """(H, W) float32 metres, NaN where unknown. Integers are millimetres (REP 118)."""
    message = packet.decode()
    if packet.msgtype == IMAGE:
        if message.encoding not in _DEPTH:
            raise _not_depth(packet.topic, message.encoding)
        values = _raw_pixels(packet.topic, message, _DEPTH[message.encoding], 1)[..., 0]
    else:
        values = _decompress_depth(packet.topic, message)
    with np.errstate(all="ignore"):
        depth_m = values.astype(np.float32) / np.float32(1000 if values.dtype.kind == "u" else 1)
    # Drivers mark missing depth with 0, NaN or either infinity (REP 117).
    depth_m[~((depth_m > 0) & (depth_m < np.inf))] = np.nan
    return depth_m


def _not_depth(topic: str, encoding: str) -> SensorError:
    return SensorError(
        f"{topic} holds {encoding!r} images, not 16-bit or float depth.",
        "Set camera.depth to the raw or compressedDepth topic, not to a JPEG or a preview.",
        "depth_encoding",
    )


def _raw_pixels(topic: str, message: Any, element: str, channels: int) -> np.ndarray:
    """(H, W, channels), viewing the message's rows without their padding."""
    check_image_size(message.width, message.height)
    dtype = np.dtype((">" if message.is_bigendian else "<") + element)
    row_bytes = message.width * channels * dtype.itemsize
    if message.step < row_bytes or len(message.data) < message.step * message.height:
        raise corrupt(
            f"A {message.width}x{message.height} {message.encoding} image of {len(message.data)} "
            f"bytes with step {message.step} on {topic}"
        )
    strides = message.step, channels * dtype.itemsize, dtype.itemsize
    return np.ndarray((message.height, message.width, channels), dtype, message.data, 0, strides)


def _decompress(topic: str, data: np.ndarray) -> np.ndarray:
    try:
        # Pillow reads the size alone, so that a false one is refused before OpenCV allocates it.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            size = Image.open(io.BytesIO(data.data), formats=("JPEG", "PNG", "TIFF")).size
        check_image_size(*size)
        pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    except (OSError, ValueError, Image.DecompressionBombError, cv2.error):
        pixels = None
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16, np.float32):
        raise corrupt(f"An image on {topic}, unless it is not JPEG, PNG or TIFF,")
    return pixels


def _decompress_depth(topic: str, message: Any) -> np.ndarray:
    data = message.data
    # Some publishers label a bare PNG as compressedDepth; the real format opens with four zeros.
    headed = "compressedDepth" in message.format and data[:4].tobytes() != b"\x89PNG"
    if headed and re.search(r"\brvl\b", message.format):
        try:
            values = decode_rvl(data[12:])
        except ValueError as error:
            raise corrupt(f"An RVL image on {topic}") from error
    else:
        values = _decompress(topic, data[12:] if headed else data)
    if values.dtype == np.uint8 or values.ndim != 2:
        raise _not_depth(topic, message.format)
    if not (message.format.startswith("32FC1") and values.dtype == np.uint16):
        return values
    if not headed:
        raise _not_depth(topic, f"{message.format}, without its quantization header")
    gain, offset = struct.unpack_from("<ff", data.data, 4)
    with np.errstate(all="ignore"):
        return np.where(values > 0, gain / (values - np.float64(offset)), np.nan)
