"""Reads evenly spaced frames of a video, turned as a player would show them."""

import logging
import math
from collections.abc import Container
from pathlib import Path

import cv2

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import RecordingError
from onecanvas_ros.ingest.video.stills import Still, evenly, shrunk

_log = logging.getLogger(__name__)
SUFFIXES = {
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".mts",
    ".3gp",
    ".wmv",
}


def read_video(path: Path, count: int, until_s: float | None) -> list[Still]:
    """It is decoded from the start, since seeking is inexact in many files."""
    video = _open(path)
    promised, rate_hz = int(video.get(cv2.CAP_PROP_FRAME_COUNT)), video.get(cv2.CAP_PROP_FPS)
    if until_s is None:
        _check_length(path, promised)
    stills, total, last_s = _take(path, evenly(max(promised, 0), count), until_s)
    if not total:
        raise _unreadable(path)
    if until_s is not None and until_s > last_s + 0.1 + 1 / max(rate_hz, 0.1):
        raise RecordingError(
            f"Cannot play {path} to {until_s:g} s.", f"Give a time from 0 to {last_s:.1f} s."
        )
    if until_s is None and total < 0.9 * promised:
        _log.warning("%s promises %d frames, but only %d can be read.", path, promised, total)
    return stills if total == promised else _take(path, evenly(total, count), until_s)[0]


def _take(
    path: Path, wanted: Container[int], until_s: float | None
) -> tuple[list[Still], int, float]:
    """The frames wanted, how many there are in all, and the time of the last."""
    stills: list[Still] = []
    video, total, last_s = _open(path), 0, 0.0
    while video.grab():
        at_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if total and at_s > (math.inf if until_s is None else until_s):
            return stills, total, at_s
        if total in wanted and (bgr := video.retrieve()[1]) is not None:
            stills.append(Still(cv2.cvtColor(shrunk(bgr), cv2.COLOR_BGR2RGB), bgr.shape[:2], at_s))
        total, last_s = total + 1, max(at_s, last_s)
        _check_length(path, total)
    return stills, total, last_s


def _open(path: Path) -> cv2.VideoCapture:
    # Absolute, or FFmpeg would take a name with a colon for an address.
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    if not video.isOpened():
        raise _unreadable(path)
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones store sideways, and note the turn
    return video


def _unreadable(path: Path) -> RecordingError:
    return RecordingError(
        f"No frame of {path} can be decoded.",
        "If it is whole, convert it to H.264, as with 'ffmpeg -i FILE converted.mp4'.",
    )


def _check_length(path: Path, frames: int) -> None:
    if frames > limits.VIDEO_FRAMES:
        raise RecordingError(
            f"{path} has over {limits.VIDEO_FRAMES:,} frames.",
            "Cut it to the walk round one place.",
        )
