"""How each set of questions is asked, scored and averaged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from onecanvas_ros.datasets.benchmarks import SceneQuestion, read_spbench, read_sqa3d, read_vsi
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.evaluation import metrics
from onecanvas_ros.views.response_parser import plain_answer


class Measure(NamedTuple):
    """A mean of the questions' scores.

    `strata` gives a question's path in a tree in which each node is the mean of its children.
    """

    score: Callable[[str, Question], float]
    strata: Callable[[Question], tuple[str, ...]] = lambda question: ()
    covers: Callable[[Question], bool] = lambda question: True


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """`category` is the type under which a question is reported."""

    name: str
    title: str
    rule: str
    measure: Measure
    category: Callable[[Question], str] = lambda question: question.type
    others: Mapping[str, Measure] = field(default_factory=dict)
    published: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Benchmark(Protocol):
    read: Callable[[Path], Sequence[SceneQuestion]]
    count: int
    image_size: str

    @property
    def settings(self) -> dict[str, Any]:
        """The settings under which the published figures were measured."""
        return {
            "model.image_size": self.image_size,
            "memory.policy": "rolling",
            "memory.max_frames": 32,
            "query.max_new_tokens": 128,
            "query.check_presence": False,
            "query.check_origin": False,
        }

    def doubts(self, count: int) -> list[str]:
        """A warning if `count` is not the benchmark's number of questions."""
        if count == self.count:
            return []
        return [
            f"{self.title} has {self.count:,} questions and this copy has {count:,}, so the "
            "published figures do not apply."
        ]


def _vsi_category(question: Question) -> str:
    direction = "object_rel_direction"
    return direction if question.type.startswith(direction) else question.type


def _vsi_part(**wanted: str) -> Measure:
    return Measure(metrics.vsi_score, covers=lambda each: wanted.items() <= vars(each).items())


OWN = Protocol(
    name="own",
    title="Own questions",
    rule="The mean over questions: exact match for words, mean relative accuracy for amounts.",
    measure=Measure(metrics.score_question),
)
SQA3D = Benchmark(
    name="sqa3d",
    title="SQA3D",
    rule="EM@1: the share of answers that match exactly.",
    measure=Measure(metrics.exact_match),
    others={"EM@R1": Measure(metrics.refined_match)},
    published={"released weights": 65.53, "paper": 65.3, "paper, EM@R1": 68.4},
    read=read_sqa3d,
    count=3519,
    image_size="320x240",
)
VSI = Benchmark(
    name="vsi",
    title="VSI-Bench",
    rule="The mean of the eight tasks, of which direction is the mean of its three levels.",
    measure=Measure(metrics.vsi_score, lambda each: (_vsi_category(each), each.type)),
    category=_vsi_category,
    others={
        f"object_rel_direction_{level}": _vsi_part(type=f"object_rel_direction_{level}")
        for level in ("easy", "medium", "hard")
    },
    published={"released weights": 71.16, "paper": 71.3},
    read=read_vsi,
    count=5130,
    image_size="640x480",
)
SPBENCH = Benchmark(
    name="spbench",
    title="SPBench",
    rule="The mean of SI and MV, each a mean over questions, as for OneCanvas's figures. "
    "SPBench's official scorer averages the types of each, and reads number words.",
    measure=Measure(metrics.vsi_score, lambda each: (each.split,)),
    others={
        "SI": _vsi_part(split="SI"),
        "MV": _vsi_part(split="MV"),
        "official": Measure(metrics.spbench_score, lambda each: (each.split, each.type)),
    },
    published={"released weights": 74.41, "paper": 72.1, "paper, SI": 62.8, "paper, MV": 81.5},
    read=read_spbench,
    count=1328,
    image_size="640x480",
)
ORTHOMIND = Protocol(
    name="orthomind",
    title="OrthoMind-3D",
    rule="The mean of the tasks' accuracies. Only the last boxed answer counts.",
    measure=Measure(
        lambda said, question: float(plain_answer(said) in map(plain_answer, question.answers)),
        lambda each: (each.type,),
    ),
    published={"3ViewSense 4B, mean of the six": 94.3, "its block_count": 95.0},
)
BENCHMARKS = {each.name: each for each in (SQA3D, VSI, SPBENCH)}
PROTOCOLS: dict[str, Protocol] = {OWN.name: OWN, ORTHOMIND.name: ORTHOMIND, **BENCHMARKS}
