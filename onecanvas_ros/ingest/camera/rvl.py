"""Decodes RVL, the run-length and variable-length depth codec of compressedDepth."""

import struct

import numpy as np

from onecanvas_ros.core.records import check_image_size

_MAX_NIBBLES = 9  # of one number: 27 bits hold any run within the limit on image size


def decode_rvl(payload: np.ndarray) -> np.ndarray:
    """(H, W) uint16 from the payload's bytes. Raises ValueError if they are inconsistent."""
    if len(payload) < 12:
        raise ValueError("no pixel data")
    width, height = struct.unpack_from("<II", payload.data)
    check_image_size(width, height)
    # No pixel takes over four bytes, so anything beyond is padding.
    numbers = _numbers(payload[8 : 16 + 4 * width * height])

    # Runs alternate: a count of zeros, a count of values, then those values' differences.
    listed, starts, cursor, covered = numbers.data, [], 0, 0
    while covered < width * height and cursor + 2 <= len(listed):
        starts.append(cursor)
        run = listed[cursor] + listed[cursor + 1]
        if not run:
            raise ValueError("an empty run")
        covered, cursor = covered + run, cursor + 2 + listed[cursor + 1]
    if covered != width * height or cursor > len(listed):
        raise ValueError("the runs do not fill the image")

    counts = np.add.outer(starts, [0, 1]).ravel()
    zigzag = np.delete(numbers[:cursor], counts)
    has_value = np.repeat(np.tile([False, True], len(starts)), numbers[counts])
    image = np.zeros(width * height, np.uint16)
    image[has_value] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return image.reshape(height, width)


def _numbers(data: np.ndarray) -> np.ndarray:
    """Nibbles come high end first in little-endian words; each gives three bits, lowest first."""
    ordered = data[: len(data) // 4 * 4].reshape(-1, 4)[:, ::-1].ravel()
    nibbles = np.column_stack([ordered >> 4, ordered & 15]).ravel()
    last = np.flatnonzero(nibbles < 8)
    lengths = np.diff(last, prepend=-1)
    if not len(last) or lengths.max() > _MAX_NIBBLES:
        raise ValueError("a number does not end")
    numbers = nibbles[last].astype(np.int32)
    for back in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > back)
        numbers[longer] = numbers[longer] << 3 | nibbles[last[longer] - back] & 7
    return numbers
