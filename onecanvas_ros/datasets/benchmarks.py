"""Questions of SQA3D (Ma et al. 2023), VSI-Bench (Yang et al. 2025), SPBench (Li et al. 2025)."""

import dataclasses
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.core.records import Origin
from onecanvas_ros.datasets import scannet
from onecanvas_ros.datasets.questions import Question, check_ids
from onecanvas_ros.datasets.scan_files import Scan
from onecanvas_ros.datasets.tables import Row, read_rows, read_text

NUMERIC_TYPES = frozenset(
    ("object_counting", "object_abs_distance", "object_size_estimation", "room_size_estimation")
)
_SQA3D_TYPES = "What", "Is", "How", "Can", "Which"
_GET_SQA3D = (
    "Download sqa_task.zip through https://github.com/SilongYong/SQA3D and unpack it there."
)
_GET_VSI = "Download it from https://huggingface.co/datasets/nyu-visionx/VSI-Bench."
_GET_SPBENCH = "Download both from https://huggingface.co/datasets/hongxingli/SPBench."
# Folders that may lie between a data root and a benchmark's files.
_WRAPPERS = "vlm_annotations", "annotations", "benchmarks", "assets", "data", "balanced"


@dataclass(frozen=True, kw_only=True)
class SceneQuestion(Question):
    """A question about a scan. Ask it from `scene_origin`.

    Attributes:
        images: the only frames to show, if it names any.
        from_mesh_centre: the position of `origin` counts from the centre of the scene's mesh.
    """

    dataset: str
    scene: str
    images: tuple[str, ...] = ()
    from_mesh_centre: bool = False


def scene_origin(root: str | Path, question: SceneQuestion) -> Origin:
    """The origin that the question's benchmark prescribes: in SQA3D, the agent's pose."""
    origin = question.origin or Origin.centroid()
    if not question.from_mesh_centre:
        return origin
    centre_m = _mesh_centre_m(Scan(Path(root).expanduser(), question.dataset, question.scene))
    return Origin.at((centre_m + origin.position_m).tolist(), origin.yaw_rad)


@lru_cache(maxsize=2048)
def _mesh_centre_m(scan: Scan) -> np.ndarray:
    return scannet.mesh_centre_m(scan)


def read_sqa3d(path: str | Path, split: str = "test") -> list[SceneQuestion]:
    """`path` is either file of a split (train, val or test), or a folder above them."""
    path = Path(path).expanduser()
    names = [
        f"v1_balanced_{kind}_{split}_scannetv2.json" for kind in ("questions", "sqa_annotations")
    ]
    if path.is_file():
        stem = path.name.replace("sqa_annotations", "questions")
        names, path = [stem, stem.replace("questions", "sqa_annotations")], path.parent
    asked, answered = (_find(path, "sqa*", [name], _GET_SQA3D) for name in names)
    notes = dict(_sqa3d_entries(answered, "annotations"))
    questions = []
    for key, entry in _sqa3d_entries(asked, "questions"):
        where = f"{asked}, question {key}"
        if key not in notes:
            raise DatasetError(f"{where}: {answered} has no answer to it.", _GET_SQA3D)
        try:
            questions.append(_sqa3d_question(key, entry, notes[key], where))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise DatasetError(f"{where} is malformed ({error!r}).", _GET_SQA3D) from error
    return _checked(questions, asked, _GET_SQA3D)


def read_vsi(path: str | Path) -> list[SceneQuestion]:
    """`path` is test.jsonl, or a folder above it."""
    file = _find(Path(path).expanduser(), "vsi*", ["test.jsonl", "test*.parquet"], _GET_VSI)
    return _checked([_question(row) for row in read_rows(file, {})], file, _GET_VSI)


def read_spbench(path: str | Path) -> list[SceneQuestion]:
    """`path` is the file of one split, or a folder above both."""
    path = Path(path).expanduser()
    files = dict.fromkeys(
        _find(
            path, "spbench*", [f"SPBench-{split}.parquet", f"spbench?{split}.jsonl"], _GET_SPBENCH
        )
        for split in ("SI", "MV")
    )
    questions = []
    for row in (row for file in files for row in read_rows(file, {})):
        if not (images := row.texts("images")):
            raise row.error("there are no 'images'.", _GET_SPBENCH)
        split, origin = ("MV", Origin.centroid()) if images[1:] else ("SI", Origin.camera())
        questions.append(
            dataclasses.replace(_question(row), images=images, split=split, origin=origin)
        )
    if len({each.id for each in questions}) < len(questions):  # ids restart in each split
        questions = [dataclasses.replace(each, id=f"{each.split}-{each.id}") for each in questions]
    return _checked(questions, path, _GET_SPBENCH)


def _find(path: Path, folder_name: str, names: Sequence[str], remedy: str) -> Path:
    """A file itself, or the first of `names` in a folder or in its benchmark's subfolder."""
    if path.is_file():
        return path
    if not path.is_dir():
        raise DatasetError(f"{path} does not exist.", f"It should hold {names[0]}. {remedy}")
    folders = [path]
    for _ in range(5):
        try:
            inside = sorted(each for folder in folders for each in folder.iterdir())
        except OSError as error:
            raise DatasetError(
                f"Cannot read {error.filename}: {error.strerror}.", "Check its access."
            ) from error
        for name in names:
            found = [each for each in inside if fnmatch(each.name.lower(), name.lower())]
            if len(found) == 1:
                return found[0]
            if found:
                raise DatasetError(
                    f"Both {found[0]} and {found[1]} may be the questions.", "Keep one there."
                )
        folders = [
            each
            for each in inside
            if (each.name in _WRAPPERS or fnmatch(each.name.lower(), folder_name)) and each.is_dir()
        ]
    raise DatasetError(f"{names[0]} is not in or under {path}.", remedy)


def _checked(questions: list[SceneQuestion], path: Path, remedy: str) -> list[SceneQuestion]:
    if not questions:
        raise DatasetError(f"{path} holds no question.", remedy)
    check_ids(questions)
    return questions


def _question(row: Row) -> SceneQuestion:
    kind, truth = row.required("question_type"), row.required("ground_truth")
    if kind in NUMERIC_TYPES and not truth.replace(".", "", 1).isdecimal():
        raise row.error(f"'ground_truth' is {truth[:40]!r}.", f"Give a number for {kind}.")
    return SceneQuestion(
        id=row.required("id"),
        text="\n".join([row.required("question"), *row.texts("options")]),
        answers=(truth,),
        type=kind,
        origin=Origin.centroid(),
        where=row.where,
        dataset=row.required("dataset"),
        scene=row.required("scene_name"),
    )


def _sqa3d_entries(path: Path, key: str) -> list[tuple[str, Any]]:
    try:
        return [(str(each["question_id"]), each) for each in json.loads(read_text(path))[key]]
    except (LookupError, RecursionError, TypeError, ValueError) as error:
        raise DatasetError(
            f"{path} does not hold SQA3D's {key} ({str(error)[:200]}).", _GET_SQA3D
        ) from error


def _sqa3d_question(key: str, entry: Any, note: Any, where: str) -> SceneQuestion:
    opening = entry["question"].split()[0].capitalize()
    turn_rad = 2 * math.atan2(note["rotation"]["_z"], note["rotation"]["_w"])
    # The released model was trained with the agent facing along its negative x axis.
    heading_rad = math.remainder(turn_rad + math.pi, math.tau)
    return SceneQuestion(
        id=key,
        text=f"{entry['situation']} {entry['question']}".strip(),
        answers=tuple(str(each["answer"]) for each in note["answers"]),
        type=opening if opening in _SQA3D_TYPES else "Others",
        origin=Origin.at([note["position"][axis] for axis in "xyz"], heading_rad),
        where=where,
        dataset="scannet",
        scene=str(entry["scene_id"]),
        from_mesh_centre=True,
    )
