"""Chooses which tokens to keep when a canvas has a budget. None is ever merged or moved."""

import numpy as np

_CUBES_M = 0.025 * 2 ** np.arange(10)


def thinned(points_m: np.ndarray, precedence: np.ndarray, budget: int) -> np.ndarray:
    """Sorted indices of `budget` of the (N, 3) points, which still cover the same surfaces.

    Of the sightings in one cube, all but that of highest `precedence` are repeats. Those in the
    smallest cubes go first, so what was seen only once stays longest.
    """
    shuffled = np.random.default_rng(0).permutation(len(points_m))  # ties favour no image row
    kept = np.lexsort((shuffled, -precedence))
    for cube_m in _CUBES_M:
        # The shift keeps a floor at z = 0 off the faces of cubes of every size.
        cubes = np.floor((points_m[kept] + _CUBES_M[-1] / 3) / cube_m).astype(np.int64)
        codes = np.ravel_multi_index(cubes.T, [2**21 - 1] * 3, "wrap")
        leads = np.zeros(len(kept), bool)
        leads[np.unique(codes, return_index=True)[1]] = True
        if leads.sum() <= budget:
            repeats = kept[~leads]
            kept = np.concatenate([kept[leads], repeats[np.argsort(shuffled[repeats])]])
            break
        kept = kept[leads]
    return np.sort(kept[:budget])
