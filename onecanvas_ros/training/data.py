"""Finds and validates the training data, before any model is loaded."""

import dataclasses
import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.datasets.benchmarks import SceneQuestion, read_sqa3d
from onecanvas_ros.datasets.questions import Question, read_questions
from onecanvas_ros.datasets.scannetpp import BROKEN_TRACKS
from onecanvas_ros.datasets.scenes import check_scene
from onecanvas_ros.datasets.vlm3r_vica import find_files, read_conversations
from onecanvas_ros.ingest.sources import source_files

_log = logging.getLogger(__name__)

# Each public source's files, and its published weight in the mix.
_CONVERSATIONS = {
    "vlm3r": ("vsibench_train/merged_qa_*.json", 7.8),
    "vica_arkitscenes": ("arkitscenes/base/*.json", 0.74),
    "vica_scannetpp": ("scannetpp/base/*.json", 0.62),
    "vica_scannet": ("scannet/base/*.json", 0.58),
}
_SQA3D_FILE = "v1_balanced_questions_train_scannetv2.json"
_GET = (
    "Download vsibench_train of the Hugging Face data set Journey9ni/VLM-3R-DATA, the base folders "
    "of nkkbr/ViCA-322K, or SQA3D's sqa_task, into it."
)


@dataclass(frozen=True)
class PublicSource:
    """A question without an origin is asked from a random camera, facing anywhere."""

    name: str
    weight: float
    questions: Sequence[SceneQuestion]


@dataclass(frozen=True)
class Data:
    """Public scans under `root`, users' recordings, and a number of simulated drives."""

    root: Path | None = None
    public: Sequence[PublicSource] = ()
    bags: Sequence[tuple[Path, Sequence[Question]]] = ()
    drives: int = 0
    furniture_scale: float = 1.0  # of the simulated drives

    @property
    def scans(self) -> list[tuple[str, str]]:
        return sorted({(q.dataset, q.scene) for each in self.public for q in each.questions})

    def describe(self) -> dict[str, object]:
        """Enough to tell, on resuming, whether the data has changed."""
        digest = hashlib.sha256()
        for questions in (*(each.questions for each in self.public), *(q for _, q in self.bags)):
            for each in questions:
                digest.update(repr((each.text, each.answers, each.at_s, each.origin)).encode())
        return {
            **{each.name: len(each.questions) for each in self.public},
            **({"bags": [path.name for path, _ in self.bags]} if self.bags else {}),
            **({"simulated_drives": self.drives} if self.drives else {}),
            **({"furniture_scale": self.furniture_scale} if self.furniture_scale != 1 else {}),
            "questions_sha256": digest.hexdigest()[:16],
        }


def find_data(
    root: Path | None, bags: Sequence[tuple[Path, Path | None]], drives: int, size: str
) -> Data:
    """Each bag is paired with its question file, or with None if only its frames are needed."""
    own = []
    for bag, questions in bags:
        source_files(bag)
        own.append((bag.resolve(), read_questions(questions) if questions else []))
    if root is None:
        return Data(None, (), own, drives)
    return Data(root.resolve(), _with_scans(_read_public(root), root, size), own, drives)


def _read_public(root: Path) -> list[PublicSource]:
    sources, absent = [], []
    for name, (pattern, weight) in _CONVERSATIONS.items():
        files = find_files(root, pattern)
        questions = [each for path in files for each in read_conversations(path)]
        sources.append(PublicSource(name, weight, questions))
        absent += [] if files else [pattern]
    if found := find_files(root, _SQA3D_FILE) or find_files(root, f"*/balanced/{_SQA3D_FILE}"):
        situated = read_sqa3d(found[0], "train")
        anywhere = [dataclasses.replace(each, origin=None) for each in situated]
        sources += [PublicSource("sqa3d", 1, anywhere), PublicSource("sqa3d_agent", 1, situated)]
    else:
        absent.append(_SQA3D_FILE)
    if not any(each.questions for each in sources):
        raise DatasetError(f"{root} holds none of {', '.join(absent)}.", _GET)
    if absent:
        _log.warning("%s lacks part of the published mix: %s.", root, ", ".join(absent))
    return sources


def _with_scans(sources: list[PublicSource], root: Path, size: str) -> list[PublicSource]:
    """Drop the questions whose scans are missing, since each dataset is licensed separately."""
    scans = Data(public=sources).scans
    usable, missing = set(), []
    for dataset, scene in scans:
        try:
            if scene not in BROKEN_TRACKS:
                check_scene(root, dataset, scene, size)
                usable.add((dataset, scene))
        except DatasetError as error:
            missing.append(error)
    if not usable:
        raise missing[0] if missing else DatasetError(f"{root} has no usable scan.", _GET)
    if missing:
        _log.warning("Leaving out %d of %d scans. %s", len(missing), len(scans), missing[0])
    kept = (
        dataclasses.replace(
            each, questions=[q for q in each.questions if (q.dataset, q.scene) in usable]
        )
        for each in sources
    )
    return [each for each in kept if each.questions]
