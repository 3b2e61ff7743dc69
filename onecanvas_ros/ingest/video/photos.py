"""Reads photos, in the order that their names give."""

import logging
import re
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import RecordingError
from onecanvas_ros.ingest.video.stills import SIDE_PX, Still, evenly, shrunk

_log = logging.getLogger(__name__)
_FORMATS = "JPEG", "PNG", "WEBP", "BMP", "TIFF"
_READABLE = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
SUFFIXES = _READABLE | {".heic", ".heif", ".avif", ".dng", ".cr2", ".cr3", ".nef", ".arw"}


def list_photos(folder: Path) -> list[Path]:
    """IMG_2 comes before IMG_10. Hidden files and those of other kinds are left out."""
    photos = (
        each
        for each in folder.iterdir()
        if each.suffix.lower() in SUFFIXES and not each.name.startswith(".") and each.is_file()
    )
    found = list(islice(photos, limits.FOLDER_PHOTOS + 1))
    if len(found) > limits.FOLDER_PHOTOS:
        raise RecordingError(
            f"{folder} holds over {limits.FOLDER_PHOTOS:,} photos.", "Give those of one place."
        )
    return sorted(found, key=_natural)


def _natural(path: Path) -> tuple[list[str | float], str]:
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", path.stem.lower())  # a stamp may have a fraction
    return [float(each) if index % 2 else each for index, each in enumerate(parts)], path.name


def read_photos(paths: list[Path], count: int) -> list[Still]:
    readable = [each for each in paths if each.suffix.lower() in _READABLE]
    twins = {each.stem for each in readable}
    if unread := [each for each in paths if each.stem not in twins]:
        raise RecordingError(
            f"{unread[0]} is in a format that is not read; {len(unread)} photos are.",
            "Export them as JPEG, or move them away.",
        )
    if len(readable) > count:
        _log.warning("Taking %d of %d photos; see memory.max_frames.", count, len(readable))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of Pillow's own, lower limit of size, and of odd EXIF
        return [_read(readable[index], index) for index in evenly(len(readable), count)]


def _read(path: Path, index: int) -> Still:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            width, height = image.size
            if width * height > limits.PHOTO_PIXELS:
                raise ValueError(f"it has over {limits.PHOTO_PIXELS:,} pixels")
            if image.mode.startswith(("I", "F")):
                raise ValueError("it has one channel of over 8 bits, as depth images do")
            sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            image.draft("RGB", (SIDE_PX, SIDE_PX))
            rgb = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise RecordingError(
            f"Cannot read {path} as a photo: {str(error).rstrip('.')}.",
            "Replace it or move it away.",
        ) from error
    return Still(shrunk(rgb), (width, height) if sideways else (height, width), float(index))
