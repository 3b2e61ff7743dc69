"""OrthoMind-3D as a task: one picture for each question, generated or in a folder."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from onecanvas_ros.datasets import orthomind
from onecanvas_ros.datasets.moments import Moment
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.evaluation import fingerprints
from onecanvas_ros.evaluation.protocols import ORTHOMIND
from onecanvas_ros.memory import Memory


class OrthoMindTask:
    def __init__(self, given: Path | orthomind.DatasetSpec) -> None:
        self.protocol = ORTHOMIND
        self._asked: list[Question] = []
        self.questions: Sequence[Question] = self._asked
        self._pictures: dict[str, Callable[[], orthomind.Sample]] = {}
        if isinstance(given, Path):
            entries = orthomind.read_folder(given)
            self.source, self.notes = given, []
            self.fingerprint = fingerprints.of_files(each.path for each in entries)
            for entry in entries:
                self._add(entry, entry.load)
        else:
            self.source = Path(f"generated with seed {given.seed}")
            self.notes = [
                f"These are generated here, with stacks up to {given.max_grid}x{given.max_grid}, "
                "so the published figures are only roughly comparable."
            ]
            self.fingerprint = fingerprints.digest(repr((given.seed, given.max_grid)).encode())
            for number in range(given.count):  # regenerated when asked, to save memory
                self._add(given.sample(number), partial(given.sample, number))
        self.total = len(self.questions)

    def _add(
        self, sample: orthomind.Sample | orthomind.Entry, load: Callable[[], orthomind.Sample]
    ) -> None:
        self._pictures[sample.id] = load
        self._asked.append(
            Question(id=sample.id, text=sample.question, answers=sample.answers, type=sample.task)
        )

    def batches(self, wanted: Sequence[Question]) -> list[list[Question]]:
        return [[each] for each in wanted]

    def moments(
        self, batches: Sequence[Sequence[Question]], memory: Memory, show: Callable[[float], None]
    ) -> Iterator[Moment]:
        return (Moment(each, self._pictures[each.id]().image) for (each,) in batches)
