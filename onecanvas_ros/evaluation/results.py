"""The folder of a run: run.json, results.jsonl and the pictures that they name."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from onecanvas_ros.core.atomic_io import replace_file, writing
from onecanvas_ros.core.errors import RunError
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.evaluation.protocols import PROTOCOLS, Protocol
from onecanvas_ros.evaluation.summary import Summary, by_confidence, summarise

FORMAT = 1
RESTART = "Give another --out, or --restart to replace that run."
_PICTURE = r"[0-9a-f]{16}\.webp"
_Picture = Annotated[str, Field(pattern=f"^{_PICTURE}$")]


class _Record(BaseModel):
    """Keys that a later release adds within this format are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)


class Pose(_Record):
    position: tuple[float, float, float]
    heading: float


class Evidence(_Record):
    """An object as `locate` gives it, but with its crop as a file."""

    label: str
    confidence: float
    position: tuple[float, float, float]
    size: tuple[float, float, float]
    crop: _Picture


class Result(_Record):
    """One line of results.jsonl. docs/evaluation.md describes the keys."""

    id: str
    type: str
    split: str = ""
    scene: str = ""
    at: float | None = None
    question: str
    truth: tuple[str, ...] = Field(min_length=1)
    prediction: str | None = None
    score: float = Field(default=0.0, ge=0, le=1)
    error: str = ""
    method: str = ""
    confidence: float | None = Field(default=None, ge=0, le=1)
    seen_share: float | None = None
    geometry_checked: bool | None = None
    evidence: tuple[Evidence, ...] = ()
    origin: Pose | None = None
    frames: int = 0
    tokens: int = 0
    depth_source: str = ""
    timings: dict[str, float] = {}
    cache_hit: bool = False
    truncated: bool = False
    fingerprint: str
    views: str = ""
    reasoning: str = ""
    top_view: _Picture | None = None
    thumbnails: tuple[_Picture, ...] = ()
    stamps: tuple[float, ...] = ()

    @property
    def asked(self) -> Question:
        """The question, with the fields that scoring needs."""
        return Question(
            id=self.id, text=self.question, answers=self.truth, type=self.type, split=self.split
        )

    @property
    def seconds(self) -> float:
        return sum(self.timings.values())

    def as_line(self) -> str:
        return f"{json.dumps(self.model_dump(mode='json'))}\n"


class Header(_Record):
    """run.json: what the answers depend on, besides the questions."""

    format: int = FORMAT
    protocol: str
    source: str
    source_fingerprint: str
    frame_revisions: dict[str, int] = {}
    model: str
    model_fingerprint: str
    settings: dict[str, Any]
    total: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    folder: "RunFolder"
    header: Header
    results: Sequence[Result]

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.header.protocol]

    def summary(self) -> Summary:
        notes = list(self.header.notes)
        if refused := [each for each in self.results if each.prediction is None]:
            notes.append(
                f"{len(refused):,} of the questions got no answer, and score 0. The first is "
                f"{refused[0].id!r}: {refused[0].error}"
            )
        if cut := sum(each.truncated for each in self.results):
            notes.append(f"{cut:,} of the answers were cut short by --max-new-tokens.")
        questions = [each.asked for each in self.results]
        predictions = [each.prediction for each in self.results]
        summary = summarise(self.protocol, questions, predictions, self.header.total, notes)
        rated = [(r.confidence, r.score) for r in self.results if r.confidence is not None]
        return replace(summary, by_confidence=by_confidence(rated))


class RunFolder:
    """With several processes, each appends to a part of its own until `store` merges them."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.header_file = self.path / "run.json"
        self.results_file = self.path / "results.jsonl"
        self.report_file = self.path / "report.html"
        self.pictures = self.path / "pictures"

    def read(self) -> Run:
        header = self._read_header()
        results = {each.id: each for file in self._result_files() for each in _read_lines(file)}
        return Run(self, header, list(results.values()))

    def earlier(self, restart: bool) -> Run | None:
        """The run that the folder holds, unless it is to be replaced."""
        if not self.header_file.exists():
            for path in (self.results_file, self.report_file):
                if path.exists():
                    raise RunError(
                        f"{path} exists, and belongs to no run.", "Move it, or give another --out."
                    )
            return None
        if not restart:
            return self.read()
        self._read_header()  # never replace an unrelated run.json
        return None

    def clear(self) -> None:
        pictures = [p for p in self.pictures.glob("*") if re.fullmatch(_PICTURE, p.name)]
        with writing(self.path):
            for path in (*self._result_files(), self.report_file, *pictures):
                path.unlink(missing_ok=True)

    def store(self, header: Header, results: Sequence[Result]) -> Run:
        replace_file(self.header_file, [header.model_dump_json(indent=2).encode(), b"\n"])
        replace_file(self.results_file, (each.as_line().encode() for each in results))
        with writing(self.path):
            for part in self._result_files()[1:]:
                part.unlink()
        return Run(self, header, results)

    @contextmanager
    def appending(self, part: int | None) -> Iterator[Callable[[Result], None]]:
        path = self.results_file if part is None else self.path / f"results.part{part}.jsonl"
        with writing(path):
            file = path.open("a", encoding="utf-8", buffering=1)

        def append(result: Result) -> None:
            with writing(path):
                file.write(result.as_line())

        try:
            yield append
        finally:
            with writing(path):
                file.close()

    def _result_files(self) -> list[Path]:
        files = [self.results_file, *sorted(self.path.glob("results.part[0-9]*.jsonl"))]
        return [each for each in files if each.exists()]

    def _read_header(self) -> Header:
        remedy = "Give a folder that 'onecanvas eval' wrote or, as --out, a new one."
        try:
            fields = json.loads(self.header_file.read_bytes())
            if fields["format"] > FORMAT or fields["protocol"] not in PROTOCOLS:
                raise RunError(
                    f"A later release wrote {self.path} (format {fields['format']}).",
                    "Update this package, or give another folder.",
                )
            return Header(**fields)
        except OSError as error:
            raise RunError(f"Cannot read {self.header_file}: {error.strerror}.", remedy) from error
        except (LookupError, RecursionError, TypeError, ValueError) as error:
            raise RunError(f"{self.header_file} does not describe a run.", remedy) from error


def _read_lines(path: Path) -> Iterator[Result]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    yield Result.model_validate_json(line)
                except ValidationError:
                    # An unterminated last line was cut off when the run stopped.
                    if line.strip() and line.endswith(b"\n"):
                        raise RunError(
                            f"{path}, line {number}: this is not a result.",
                            "Remove the line, and its question will be asked again.",
                        ) from None
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.", "Check its access.") from error
