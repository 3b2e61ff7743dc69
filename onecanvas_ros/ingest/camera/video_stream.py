"""Decodes a topic of H.264 or H.265 pictures, most of which build on those before them."""

import dataclasses
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest.camera.sync import StampedPacket

_UNIT = re.compile(rb"\x00\x00\x01(?=(.{2,32}))", re.DOTALL)  # the start of each Annex B unit
_HEADERS_BYTES = 8192  # of a message, within which its first slice begins
_H265_PARAMETERS = b"\x40\x01"
_H264_SLICES, _H264_PARAMETERS = (1, 5), 7


class VideoStream:
    """The codec is read from the stream itself: its label may name an encoder, or another codec."""

    def __init__(self) -> None:
        self._decoder: Any = None
        self._numbering = _Numbering()
        self._sent: dict[int, StampedPacket] = {}
        self._count = 0

    def decode(self, arrival: StampedPacket) -> list[StampedPacket]:
        """The messages whose pictures are complete now, in the order in which they were taken."""
        import av  # it takes a tenth of a second

        data = arrival.packet.decode().data.tobytes()
        units = _UNIT.findall(data, 0, _HEADERS_BYTES)
        if (codec := _codec(units)) and codec != getattr(self._decoder, "name", ""):
            self._decoder = av.CodecContext.create(codec, "r")
            self._decoder.options = {"max_pixels": str(limits.IMAGE_PIXELS)}
            self._decoder.thread_count = 1
        if not self._decoder:
            raise _waiting(arrival, "has yet to send an H.264 or H.265 keyframe")
        self._count += 1
        self._sent[self._count] = arrival
        self._sent.pop(self._count - limits.WAITING_MESSAGES, None)
        packet = av.Packet(data)
        packet.pts = self._count
        if self._decoder.name == "h264" and not self._numbering.is_unbroken(units):
            del self._sent[self._count]
        try:
            pictures = self._decoder.decode(packet)
        except av.FFmpegError as error:
            raise _waiting(arrival, "has sent a picture that cannot be decoded") from error
        is_whole = self._count in self._sent
        whole = self._with_messages(pictures)
        if not (whole or (is_whole and self._decoder.has_b_frames)):
            raise _waiting(arrival, "has lost a picture since its last keyframe")
        return whole

    def flush(self) -> list[StampedPacket]:
        """The pictures that it holds back for their order. It decodes no more after that."""
        import av

        with suppress(av.FFmpegError):
            return self._with_messages(self._decoder.decode(None)) if self._decoder else []
        return []

    def _with_messages(self, pictures: list[Any]) -> list[StampedPacket]:
        whole = [each for each in pictures if each.pts in self._sent and not each.is_corrupt]
        return [dataclasses.replace(self._sent.pop(each.pts), picture=each) for each in whole]


def _waiting(arrival: StampedPacket, what: str) -> SensorError:
    return SensorError(
        f"The video on {arrival.packet.topic} {what}.",
        "Publish H.264 or H.265 in Annex B form, with reliable QoS and a keyframe every second.",
        "video",
    )


def _codec(units: list[bytes]) -> str:
    """Empty unless the message has parameter sets, with which a keyframe begins."""
    if any(each.startswith(_H265_PARAMETERS) for each in units):
        return "hevc"
    # The second byte is H.264's profile, and 1 in H.265.
    return "h264" if any(each[0] & 31 == _H264_PARAMETERS and each[1] > 1 for each in units) else ""


class _Numbering:
    """FFmpeg paints over a lost H.264 picture with an old one, and says nothing of it."""

    def __init__(self) -> None:
        self._bits = 0  # of frame_num; 0 if unknown
        self._last: int | None = None
        self._is_unbroken = True

    def is_unbroken(self, units: list[bytes]) -> bool:
        for unit in units:
            bits = (int(bit) for byte in unit[1:] for bit in f"{byte:08b}")
            with suppress(StopIteration):
                if unit[0] & 31 == _H264_PARAMETERS:
                    self._bits, self._last, self._is_unbroken = _number_bits(bits), None, True
                elif unit[0] & 31 in _H264_SLICES and self._bits:
                    for _ in range(3):
                        _golomb(bits)
                    self._follow(unit[0], _fixed(bits, self._bits))
                    break
        return self._is_unbroken

    def _follow(self, head: int, number: int) -> None:
        if head & 31 == 5:  # an IDR picture
            self._is_unbroken = True
        elif self._last is not None and (number - self._last) % 2**self._bits > 1:
            self._is_unbroken = False
        if head & 0x60:  # later pictures may refer to it
            self._last = number


def _number_bits(bits: Iterator[int]) -> int:
    """From a sequence parameter set, as in section 7.3.2.1.1 of H.264."""
    profile = _fixed(bits, 24) >> 16
    _golomb(bits)
    if profile not in (66, 77, 88):
        if _golomb(bits) == 3:
            next(bits)
        _golomb(bits), _golomb(bits), next(bits)
        if next(bits):  # scaling matrices follow
            return 0
    return min(_golomb(bits) + 4, 16)


def _fixed(bits: Iterator[int], count: int) -> int:
    return sum([next(bits) << shift for shift in reversed(range(count))])


def _golomb(bits: Iterator[int]) -> int:
    zeros = 0
    while not next(bits):
        zeros += 1
    return (1 << zeros) - 1 + _fixed(bits, zeros)
