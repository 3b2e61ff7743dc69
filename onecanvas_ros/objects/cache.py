"""A small LRU cache for the results of earlier requests."""

from collections.abc import Callable
from typing import TypeVar

_KEPT_TEXTS = 64
_SAME_FLOOR_M = 0.02
_K = TypeVar("_K")
_T = TypeVar("_T")


def recall(cache: dict[_K, _T], key: _K, make: Callable[[], _T]) -> _T:
    """Look up `key` in an LRU cache, calling `make` on a miss."""
    cache[key] = cache.pop(key) if key in cache else make()
    if len(cache) > _KEPT_TEXTS:
        del cache[next(iter(cache))]
    return cache[key]


def same_floor(one_m: float | None, other_m: float | None) -> bool:
    """Whether two floor heights are close enough to reuse lifted boxes."""
    if one_m is None or other_m is None:
        return one_m is other_m
    return abs(one_m - other_m) <= _SAME_FLOOR_M
