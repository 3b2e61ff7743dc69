"""The training questions of VLM-3R (Fan et al. 2025) and ViCA-322K (Feng 2025)."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.datasets.benchmarks import SceneQuestion

_FILE_BYTES = 2 * 2**30
_AGAIN = "Download it again."


def find_files(root: Path, pattern: str) -> list[Path]:
    """Files that lie up to two folders below where the pattern alone would put them."""
    found = (path for above in ("", "*/", "*/*/") for path in root.glob(above + pattern))
    return sorted({path.resolve() for path in found})


def read_conversations(path: Path) -> list[SceneQuestion]:
    """One question for each pair of turns."""
    try:
        if path.stat().st_size > _FILE_BYTES:
            raise DatasetError(f"{path} is over {_FILE_BYTES:,} bytes.", "Split it.")
        rows = list(json.loads(path.read_bytes()))
    except (OSError, RecursionError, TypeError, ValueError) as error:
        raise DatasetError(f"Cannot read {path}: {str(error)[:200]}.", _AGAIN) from error
    questions: list[SceneQuestion] = []
    for number, row in enumerate(rows, 1):
        where = f"{path}, entry {number}"
        try:
            questions += _questions(row, where)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise DatasetError(f"{where} is malformed ({error!r}).", _AGAIN) from error
    return questions


def _questions(row: Any, where: str) -> Iterator[SceneQuestion]:
    if row.get("scene_name") and row.get("data_source"):
        dataset, scene = row["data_source"], str(row["scene_name"])
    else:
        video = PurePosixPath(row["video"])
        dataset, scene = video.parts[0], video.stem
    turns = row["conversations"]
    for asked, answered in zip(turns[::2], turns[1::2], strict=True):
        if (asked["from"], answered["from"]) != ("human", "gpt"):
            raise ValueError("turns must alternate between human and gpt")
        yield SceneQuestion(
            id=where,
            text=re.sub("<image>|<video>", "", asked["value"]).strip(),
            answers=(str(answered["value"]).strip(),),
            type=str(row.get("question_type") or "other"),
            where=where,
            dataset=dataset.lower(),
            scene=scene,
        )
