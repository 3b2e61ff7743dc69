"""Converts between the two meanings of "front".

3ViewSense calls the side nearer the camera "front". OneCanvas's camera task calls the side farther
along the viewing axis "front". They agree on left and right.
"""

import re

import numpy as np

_OTHER = {"front": "back", "back": "front"}


def right_and_front(right_and_ahead: np.ndarray) -> np.ndarray:
    """Turn (..., 2) offsets along a viewer's right and viewing axis into 3ViewSense's."""
    return right_and_ahead * np.array([1, -1])


def other_sense(label: str) -> str:
    """One method's lower-case direction as the other says it: "front left" is "back left"."""
    return re.sub(r"\b(front|back)\b", lambda word: _OTHER[word[0]], label)


def height_map(by_ahead_and_left: np.ndarray) -> np.ndarray:
    """A grid along a robot's axes (REP 103) as 3ViewSense indexes it: [leftwards][frontwards]."""
    return by_ahead_and_left[::-1].T
