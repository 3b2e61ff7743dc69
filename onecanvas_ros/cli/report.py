"""Commands that score answers already given: `score` and `report`."""

import logging
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onecanvas_ros.cli.options import Json, print_json
from onecanvas_ros.core.errors import RunError

if TYPE_CHECKING:
    from onecanvas_ros.evaluation.summary import Summary

_log = logging.getLogger(__name__)


class BenchmarkName(str, Enum):
    sqa3d = "sqa3d"
    vsi = "vsi"
    spbench = "spbench"


def score(
    benchmark: Annotated[BenchmarkName, typer.Argument(case_sensitive=False)],
    questions: Annotated[
        Path, typer.Argument(metavar="QUESTIONS", help="The benchmark's file or folder.")
    ],
    predictions: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTIONS", help="JSON Lines with id or question_id, and prediction."
        ),
    ],
    as_json: Json = False,
) -> None:
    """Score any model's predictions on a public benchmark. Needs no scenes and no weights."""
    from onecanvas_ros.evaluation.predictions import score_predictions
    from onecanvas_ros.evaluation.protocols import BENCHMARKS

    summary = score_predictions(BENCHMARKS[benchmark.value], questions, predictions.expanduser())
    print_summary(summary, as_json)


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="An --out of 'eval'.")],
    other: Annotated[
        Path | None, typer.Argument(metavar="[OTHER]", help="A second run, to compare with it.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: RUN/report.html, or OTHER/comparison.html."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare two runs side by side, or report on one that has not finished."""
    from onecanvas_ros.evaluation.report import change, on_shared_questions, write_report
    from onecanvas_ros.evaluation.results import RunFolder

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("it must end in .html", param_hint="--out")
    runs = [RunFolder(each).read() for each in (run, other) if each]
    for each in runs:
        if not each.results:
            raise RunError(
                f"{each.folder.path} holds no result.", "Resume it with 'onecanvas eval'."
            )
    runs = on_shared_questions(*runs) if other else runs
    out = out or runs[-1].folder.path / ("comparison.html" if other else "report.html")
    summaries = [each.summary() for each in runs]
    write_report(runs, out, summaries)
    if not other:
        print_summary(summaries[0], as_json, out)
        return
    for each in runs:
        for note in each.header.notes:
            _log.warning("%s: %s", each.folder.path, note)
    gain = change(*runs).overall
    if as_json:
        both = [each.as_json() for each in summaries]
        print_json({"runs": both, "change": gain.score, "interval": gain[1:], "report": str(out)})
    else:
        print(
            f"{summaries[0].score:.1f} became {summaries[1].score:.1f} on {summaries[0].count:,} "
            f"shared questions: {gain.score:+.1f} (95% interval {gain.low:+.1f} to "
            f"{gain.high:+.1f}).\nWrote {out}"
        )


def print_summary(summary: "Summary", as_json: bool, report_file: Path | None = None) -> None:
    if summary.partial:
        _log.warning("Partial: %s of %s questions.", f"{summary.count:,}", f"{summary.total:,}")
    for note in summary.notes:
        _log.warning("%s", note)
    if as_json:
        print_json(summary.as_json() | ({"report": str(report_file)} if report_file else {}))
        return
    overall = "overall (partial)" if summary.partial else "overall"
    lines = [*summary.by_type.items(), (overall, summary.overall)]
    width = max(len(name) for name in (*dict(lines), *summary.other_scores))
    print(f"{'':{width}}  questions  score  95% interval  guessing")
    for name, line in lines:
        value, low, high = line.estimate
        print(
            f"{name:{width}}  {line.questions:9,} {value:6.2f}  {low:5.1f}-{high:<6.1f}  "
            f"{line.baseline:8.1f}"
        )
    for name, value in summary.other_scores.items():
        print(f"{name:{width}}  {value:16.2f}")
    for band in summary.by_confidence:
        print(
            f"Confidence {band.low} to {band.high}: "
            f"{band.questions:,} answers score {band.score:.1f}"
        )
    if published := summary.protocol.published:
        figures = ", ".join(f"{value} ({name})" for name, value in published.items())
        print(f"Published: {figures}")
    if report_file:
        print(f"Wrote {report_file}")
