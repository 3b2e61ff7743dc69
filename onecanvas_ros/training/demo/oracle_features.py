"""Ground-truth features for each cell of a simulated view: the vision tower's targets."""

import numpy as np

from onecanvas_ros.sim.world import COLOURS, KINDS, World
from onecanvas_ros.training.demo import vocabulary

GRID_HW = 8, 10
_SAMPLES = 4  # along each side of a cell
SAMPLED_HW = GRID_HW[0] * _SAMPLES, GRID_HW[1] * _SAMPLES


def shown(things: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's object index, or -1, and whether the cell's centre lies on that object.

    Thin objects seldom cover a centre, so a cell also shows an object that fills an eighth of it.
    """
    rows, columns = (
        np.arange(size) * pixels // size
        for size, pixels in zip(SAMPLED_HW, things.shape, strict=True)
    )
    sampled = things[np.ix_(rows, columns)].reshape(GRID_HW[0], _SAMPLES, GRID_HW[1], _SAMPLES)
    cells = sampled.transpose(0, 2, 1, 3).reshape(-1, _SAMPLES**2)
    centre = cells[:, _SAMPLES // 2 * (_SAMPLES + 1)]
    votes = (cells[:, :, None] == cells[:, None]).sum(axis=2) * (cells >= 0)
    most = np.where(votes.max(axis=1) >= 2, cells[np.arange(len(cells)), votes.argmax(axis=1)], -1)
    return np.where(centre >= 0, centre, most), centre >= 0


def true_features(world: World, things: np.ndarray, centred: np.ndarray, width: int) -> np.ndarray:
    """(N, width) for N cells."""
    table = np.zeros((len(world.things) + 1, width), np.float32)
    for row, thing in zip(table, world.things, strict=False):
        row[vocabulary.KIND.start + list(KINDS).index(thing.kind)] = 1
        row[vocabulary.COLOUR.start + list(COLOURS).index(thing.colour)] = 1
    features = table[things]
    features[:, vocabulary.ON_THING], features[:, vocabulary.ON_BUILDING] = centred, ~centred
    return vocabulary.STRENGTH * features
