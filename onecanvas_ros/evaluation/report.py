"""Writes one run, or two side by side, as a self-contained HTML page."""

import base64
import dataclasses
import math
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from onecanvas_ros.core.atomic_io import replace_file
from onecanvas_ros.core.errors import RunError
from onecanvas_ros.evaluation.results import Result, Run
from onecanvas_ros.evaluation.summary import Estimate, Summary, groups

_Strip = tuple[tuple[str, ...], tuple[float, ...]]  # the frames' pictures, and their stamps


class Latency(NamedTuple):
    questions: int
    median_s: float
    p95_s: float
    longest_s: float


class Change(NamedTuple):
    """The second run's score minus the first's."""

    overall: Estimate
    by_type: dict[str, Estimate]


def on_shared_questions(first: Run, second: Run) -> list[Run]:
    """Both runs, cut down to the questions that they have in common, in the same order."""
    if first.protocol is not second.protocol:
        raise RunError(
            f"{first.folder.path} and {second.folder.path} hold different kinds of question.",
            "Give two runs of one benchmark, or of one file of questions.",
        )
    others = {each.asked: each for each in second.results}
    shared = [each for each in first.results if each.asked in others]
    if not shared:
        raise RunError(
            f"{first.folder.path} and {second.folder.path} have no question in common.",
            "Give two runs whose questions have the same id, type, text and truth.",
        )

    def cut(run: Run, results: list[Result]) -> Run:
        notes = run.header.notes
        if left_out := len(run.results) - len(results):
            notes += (f"{left_out:,} of its questions are left out: the other run lacks them.",)
        header = run.header.model_copy(update={"notes": notes})
        return dataclasses.replace(run, header=header, results=results)

    return [cut(first, shared), cut(second, [others[each.asked] for each in shared])]


def change(first: Run, second: Run) -> Change:
    """The score change between two runs on the same questions."""
    pairs = zip(first.results, second.results, strict=True)
    differences = np.array([new.score - old.score for old, new in pairs])
    overall, by_type = groups(first.protocol, [each.asked for each in first.results])
    changes = {name: group.change(differences) for name, group in by_type.items()}
    return Change(overall.change(differences), changes)


def write_report(runs: Sequence[Run], path: Path, summaries: Sequence[Summary]) -> None:
    # One run: the lowest scores first. Two: what got worse, then what changed, then the same.
    rows = sorted(
        zip(*(run.results for run in runs), strict=True),
        key=lambda row: (row[0].score == row[-1].score, row[-1].score - row[0].score, row[0].score),
    )
    pictures = _Pictures()
    for run in runs:
        pictures.add(run)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(
        resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    ).generate(
        runs=runs,
        summaries=summaries,
        protocol=runs[0].protocol,
        rows=rows,
        change=change(*runs) if runs[1:] else None,
        differing=_differing_settings(runs),
        latencies=[_latencies(run.results) for run in runs],
        pictures=pictures,
        degrees=math.degrees,
        nonce=secrets.token_hex(16),
    )
    replace_file(path, (piece.encode(errors="replace") for piece in page))


class _Pictures:
    """Numbers each picture and each list of frames, so that the page holds it once."""

    def __init__(self) -> None:
        self.encoded: list[str] = []
        self.numbers: dict[str | None, int] = {}
        self.strips: dict[_Strip, int] = {}

    def add(self, run: Run) -> None:
        for result in run.results:
            self.strips.setdefault((result.thumbnails, result.stamps), len(self.strips))
            crops = (each.crop for each in result.evidence)
            for name in filter(None, (result.top_view, *result.thumbnails, *crops)):
                if name not in self.numbers:
                    with suppress(OSError):  # a missing picture is not an error
                        data = (run.folder.pictures / name).read_bytes()
                        self.numbers[name] = len(self.encoded)
                        self.encoded.append(base64.b64encode(data).decode())

    def frames(self) -> list[tuple[list[int | None], list[float]]]:
        """Each strip's pictures, and their seconds before its newest."""
        return [
            (
                [self.numbers.get(name) for name in names],
                [round(stamps[-1] - at, 1) for at in stamps],
            )
            for names, stamps in self.strips
        ]


def _latencies(results: Sequence[Result]) -> dict[str, Latency]:
    seconds = defaultdict(list)
    for each in results:
        if each.timings:
            name = "Cached canvas" if each.cache_hit else "New canvas"
            seconds["Measured" if each.method == "measured" else name].append(each.seconds)
    return {
        name: Latency(len(own), *np.percentile(own, (50, 95, 100)))
        for name, own in sorted(seconds.items(), reverse=True)
    }


def _differing_settings(runs: Sequence[Run]) -> list[str]:
    first, last = runs[0].header.settings, runs[-1].header.settings
    return sorted(key for key in first.keys() | last.keys() if first.get(key) != last.get(key))
