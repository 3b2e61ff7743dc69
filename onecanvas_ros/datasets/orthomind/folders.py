"""Reads and writes sets in the folder layout of 3ViewSense's authors."""

import json
import multiprocessing
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.datasets.orthomind.samples import SIZE, check_request, draw_sample
from onecanvas_ros.datasets.orthomind.tasks import SPLITS, TASKS, Sample, check_choice
from onecanvas_ros.datasets.tables import Row, read_rows
from onecanvas_ros.views.response_parser import BOX_SUFFIX

SUBSETS = "full", "ood"
PLACES = {
    "block_count": "cube_counting/conf_1",
    "block_count_attribute": "cube_counting/conf_2",
    "object_count": "geo_problem/conf_1/counting",
    "object_position": "geo_problem/conf_1/positioning",
    "object_count_attribute": "geo_problem/conf_2/counting",
    "object_position_attribute": "geo_problem/conf_2/positioning",
}
_COLUMNS = {"problem": "problem", "question": "problem", "images": "images", "image": "images"}


@dataclass(frozen=True)
class Entry:
    """A sample whose image is still on disk."""

    id: str
    task: str
    path: Path
    question: str
    answers: tuple[str, ...]
    views: str
    trace: str

    def load(self) -> Sample:
        try:
            with Image.open(self.path, formats=("PNG", "JPEG", "WEBP", "BMP")) as image:
                if image.width * image.height > limits.IMAGE_PIXELS:
                    raise ValueError(f"it is {image.width}x{image.height}")
                upright = (ImageOps.exif_transpose(image) or image).convert("RGBA")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise DatasetError(
                f"Cannot read the image {self.path}: {error}.",
                f"Give a PNG or JPEG file of at most {limits.IMAGE_PIXELS:,} pixels.",
            ) from error
        flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
        rgb = np.array(flat.convert("RGB"))
        return Sample(self.id, self.task, rgb, self.question, self.answers, self.views, self.trace)


def read_folder(folder: Path, split: str = "test") -> list[Entry]:
    """Read every task in the folder. The `full` subset is the default; pass `ood` directly."""
    check_choice("split", split, SPLITS)
    root = next((folder / each for each in SUBSETS if (folder / each).is_dir()), folder)
    entries: dict[str, Entry] = {}
    for task, place in PLACES.items():
        table = root / place / f"{split}.jsonl"
        for number, row in enumerate(read_rows(table, _COLUMNS) if table.exists() else []):
            entry = _entry(row, task, table.parent, number)
            if entries.setdefault(entry.id, entry) is not entry:
                raise row.error(f"the id {row.text('id')!r} is used twice.", "Change one.")
    if not entries:
        raise DatasetError(
            f"{folder} holds no {split} questions in the OrthoMind-3D layout.",
            f"Give the folder that holds full/{PLACES['block_count']}/{split}.jsonl or the like; "
            "'onecanvas orthomind --out DIR' writes one.",
        )
    return list(entries.values())


def _entry(row: Row, task: str, folder: Path, number: int) -> Entry:
    name, answers = row.required("images"), row.texts("answer")
    # Rows may hold absolute paths from the machine that generated them.
    paths = folder / "images" / Path(name).name, folder / name
    try:
        path = next(each for each in paths[::-1] if each.is_file())
    except (StopIteration, OSError):
        raise row.error(f"there is no image {name!r}.", f"Put it at {paths[0]}.") from None
    if not answers:
        raise row.error("there is no 'answer'.", "Give a count, or the accepted directions.")
    question = row.required("problem").replace("<image>", "").strip()
    own = row.text("id") or str(number)
    return Entry(
        own if own.startswith(f"{task}-") else f"{task}-{own}",
        task,
        path,
        question if "\\boxed" in question else question + BOX_SUFFIX,
        answers,
        row.text("views"),
        row.text("trace"),
    )


def _store(sample: Sample, root: Path) -> tuple[str, str]:
    """Write the image, and return the task and the row."""
    name = f"images/{sample.id}.png"
    path = root / PLACES[sample.task] / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", cv2.cvtColor(sample.image, cv2.COLOR_RGB2BGR))[1].data)
    row = {
        "id": sample.id,
        "problem": f"<image>{sample.question}",
        "answer": sample.answers if "position" in sample.task else sample.answers[0],
        "images": [name],
        "views": sample.views,
        "trace": sample.trace,
    }
    return sample.task, json.dumps(row)


@contextmanager
def _staged(folder: Path, split: str) -> Iterator[Path]:
    """A staging folder. Tables are moved last, so an interrupted run leaves no partial set."""
    root = folder / SUBSETS[0]
    try:
        if any((root / place / f"{split}.jsonl").exists() for place in PLACES.values()):
            raise DatasetError(
                f"{folder} already holds {split} questions.",
                "Remove them, or choose another folder.",
            )
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
            yield Path(staging)
            for path in [*Path(staging).rglob("*.png"), *Path(staging).rglob("*.jsonl")]:
                target = root / path.relative_to(staging)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
    except OSError as error:
        raise DatasetError(
            f"Cannot write to {folder}: {error.strerror}.", "Choose another place."
        ) from error


def _write_rows(rows: Iterable[tuple[str, str]], root: Path, split: str) -> Iterator[int]:
    for count, (task, row) in enumerate(rows, 1):
        with (root / PLACES[task] / f"{split}.jsonl").open("a", encoding="utf-8") as table:
            print(row, file=table)
        yield count


def write_folder(samples: Iterable[Sample], folder: Path, split: str = "test") -> int:
    """Write the samples, and return their number."""
    check_choice("split", split, SPLITS)
    with _staged(folder, split) as root:
        return max(_write_rows((_store(each, root) for each in samples), root, split), default=0)


@dataclass(frozen=True)
class DatasetSpec:
    """A set of `count` samples, in which the tasks take turns."""

    count: int
    seed: int = 0
    split: str = "test"
    tasks: Sequence[str] = TASKS
    max_grid: int = 5
    size: tuple[int, int] = SIZE

    def __post_init__(self) -> None:
        if not 1 <= self.count <= limits.TABLE_ROWS:
            raise DatasetError(f"The count is {self.count:,}.", f"Give 1 to {limits.TABLE_ROWS:,}.")
        if not 0 < len(set(self.tasks)) == len(self.tasks):
            raise DatasetError(f"The tasks are {list(self.tasks)}.", "Name one or more, each once.")
        for task in self.tasks:
            check_request(self.seed, self.split, task, self.max_grid, self.size)

    def sample(self, number: int) -> Sample:
        index, task = divmod(number, len(self.tasks))
        return draw_sample(self.seed, self.split, self.tasks[task], index, self.max_grid, self.size)


def _generate(spec: DatasetSpec, root: Path, number: int) -> tuple[str, str]:
    return _store(spec.sample(number), root)


def generate_folder(
    spec: DatasetSpec,
    folder: Path,
    workers: int = 1,
    on_progress: Callable[[float], None] = lambda _: None,
) -> None:
    """The files are the same for any number of workers."""
    with _staged(folder, spec.split) as root:
        make, numbers = partial(_generate, spec, root), range(spec.count)
        # Spawned, since the ray caster's threads do not survive a fork.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
        try:
            rows = pool.map(make, numbers, chunksize=60) if workers > 1 else map(make, numbers)
            for count in _write_rows(rows, root, spec.split):
                on_progress(count / spec.count)
        finally:
            pool.shutdown(cancel_futures=True)
