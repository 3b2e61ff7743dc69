"""The second stage's samples: packs of questions from several sources, by their weights."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.memory.canvas.placement import place_cells
from onecanvas_ros.training.episodes import Episode
from onecanvas_ros.training.feature_cache import read_features
from onecanvas_ros.training.packing import Pack

Episodes = Mapping[str, Sequence[Episode]]


def hold_out(episodes: Episodes, share: float) -> tuple[Episodes, Episodes]:
    """Split by scene, the same way for every source. At least one, of five or more, is held out."""
    scenes = sorted(
        {each.scene for own in episodes.values() for each in own},
        key=lambda scene: (
            hashlib.sha256(scene.rpartition("/")[2].encode()).digest() + scene.encode()
        ),
    )
    count = max(round(share * len(scenes)), int(share > 0 and len(scenes) >= 5))
    held = set(scenes[: min(count, len(scenes) - 1)])

    def part(is_held: bool) -> Episodes:
        parts = {
            name: [each for each in own if (each.scene in held) == is_held]
            for name, own in episodes.items()
        }
        return {name: own for name, own in parts.items() if own}

    return part(False), part(True)


class Mix:
    """A source is drawn by its weight, and then an episode by its number of questions."""

    def __init__(
        self,
        episodes: Episodes,
        weights: Mapping[str, float],
        pack: int,
        layout: TokenLayout,
        seed: int,
    ) -> None:
        self.episodes = [each for own in episodes.values() for each in own]
        chances = [
            weights[name] * sizes / sizes.sum()
            for name, own in episodes.items()
            for sizes in [np.array([len(each) for each in own])]
        ]
        self._ends = np.cumsum(np.concatenate(chances))
        self._pack, self._layout, self._seed = pack, layout, seed

    def draw(self, index: int) -> Pack:
        rng = np.random.default_rng([self._seed, index])
        episode = self.episodes[np.searchsorted(self._ends, rng.random() * self._ends[-1])]
        origin, exchanges = episode.ask(self._pack, rng)
        placement, cells = place_cells([v.points_m for v in episode.views], origin, self._layout)
        return Pack(placement, read_features(episode.views, cells), exchanges)
