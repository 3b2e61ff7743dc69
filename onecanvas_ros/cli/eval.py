"""The `eval` command."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onecanvas_ros.cli.options import (
    LOG_EVERY_S,
    ConfigFile,
    Json,
    MethodName,
    MethodOption,
    Model,
    Sets,
    chosen_method,
    given_settings,
)
from onecanvas_ros.cli.report import print_summary
from onecanvas_ros.core.errors import OneCanvasError

if TYPE_CHECKING:
    from onecanvas_ros.core.records import Method
    from onecanvas_ros.datasets.questions import Question
    from onecanvas_ros.evaluation.runner import Progress
    from onecanvas_ros.evaluation.tasks import Task

_log = logging.getLogger(__name__)


class Geometry(str, Enum):
    sensor = "sensor"
    predicted = "predicted"


def evaluate(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="Any source of 'ask'; or sqa3d, vsi, spbench or orthomind."
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="Output folder. An unfinished run in it resumes."),
    ],
    questions: Annotated[
        Path | None,
        typer.Argument(
            metavar="[QUESTIONS]",
            help="JSON Lines, YAML or CSV with question, answer and optionally id, type, at, "
            "origin and pose. Default: the recording's answers topic, or the benchmark's own.",
        ),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A benchmark's questions and scenes.")
    ] = None,
    method: MethodOption = None,
    geometry: Annotated[
        Geometry,
        typer.Option(help="A benchmark's own depth and poses, or those that DA3 predicts."),
    ] = Geometry.sensor,
    seed: Annotated[int, typer.Option(min=0, help="Random seed for generated orthomind.")] = 0,
    count: Annotated[int, typer.Option(min=1, help="Questions for generated orthomind.")] = 600,
    max_grid: Annotated[
        int | None,
        typer.Option(min=2, max=5, help="Largest generated stack. Default: as in training."),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=100, help="Exit with 1 if the score is below this.")
    ] = None,
    max_new_tokens: Annotated[int | None, typer.Option(min=1, help="Default: 128.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Ask at most this many.")] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Replace the run in --out.")] = False,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Score a model on a recording or on a public benchmark, and write a report."""
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.evaluation.distributed import ProcessGroup
    from onecanvas_ros.evaluation.model_under_test import ModelUnderTest
    from onecanvas_ros.evaluation.protocols import BENCHMARKS
    from onecanvas_ros.evaluation.runner import run_task
    from onecanvas_ros.evaluation.tasks import BenchmarkTask, RecordingTask

    # A folder may have a benchmark's name, as a recording or as the --out of an earlier run.
    benchmark = BENCHMARKS.get(source.lower()) if data or not questions else None
    is_orthomind = source.lower() == "orthomind" and not questions
    if bool(benchmark) != bool(data) and not is_orthomind:
        raise typer.BadParameter(f"--data and one of {', '.join(BENCHMARKS)} go together")
    if geometry is Geometry.predicted and not benchmark:
        raise typer.BadParameter(f"it is for {', '.join(BENCHMARKS)}", param_hint="--geometry")
    if benchmark and method is MethodName.three_view:
        raise typer.BadParameter(f"{source} cannot be asked by three views", param_hint="--method")
    method = MethodName.three_view if is_orthomind else method
    by_views = method is MethodName.three_view
    limit_key = "views.max_new_tokens" if by_views else "query.max_new_tokens"
    if min_score is not None and not min_score >= 0:
        raise typer.BadParameter("it must be a number", param_hint="--min-score")
    # The benchmark's protocol overrides --config, and only --set overrides the protocol.
    settings = Config.from_settings(
        {
            **given_settings(config, None, None),
            **(benchmark.settings if benchmark else {}),
            **given_settings(None, sets, model, method),
            **({limit_key: max_new_tokens} if max_new_tokens else {}),
        }
    )
    task: Task
    query_method: Method = chosen_method(method, settings)
    if is_orthomind:
        task = _orthomind(settings.views.model, data, seed, count, max_grid)
    elif benchmark and data:
        task = BenchmarkTask(
            benchmark, data, settings, questions, geometry is Geometry.predicted, query_method
        )
    elif questions and _is_file_of_questions(questions, Path(source)):
        from onecanvas_ros.datasets.questions import read_questions

        task = RecordingTask(source, read_questions(questions), query_method)
    else:
        task = RecordingTask(source, _recorded(Path(source), questions, out), query_method)
        task.notes.append(
            "The truths are the recorded answers, so this scores agreement with them."
        )

    group = ProcessGroup()
    model_under_test = (
        ModelUnderTest.three_view(settings)
        if by_views
        else ModelUnderTest.configured(settings, query_method)
    )
    try:
        with _progress(f"Process {group.rank + 1} of {group.size}: " * (group.size > 1)) as show:
            outcome = run_task(
                task,
                model_under_test,
                settings,
                out,
                group=group,
                limit=limit,
                restart=restart,
                on_progress=show,
            )
    except KeyboardInterrupt:
        _log.warning("Stopped. The answers so far are kept; the same command resumes.")
        raise typer.Exit(130) from None
    if outcome is None:
        return
    print_summary(outcome.summary, as_json, out / "report.html")
    if min_score is not None and outcome.skipped:
        raise OneCanvasError(
            f"--min-score is not met, as {outcome.skipped:,} questions were skipped.",
            "Add their scenes, then run the same command to resume.",
        )
    if min_score is not None and outcome.summary.score < min_score:
        raise OneCanvasError(
            f"The score of {outcome.summary.score:.6g} is below --min-score {min_score:g}.",
            f"{out / 'report.html'} shows each failure.",
        )


def _orthomind(model: str, data: Path | None, seed: int, count: int, grid: int | None) -> "Task":
    from onecanvas_ros.datasets.orthomind import DatasetSpec
    from onecanvas_ros.evaluation.orthomind_task import OrthoMindTask
    from onecanvas_ros.model.checkpoint import read_views_checkpoint

    grid = grid or read_views_checkpoint(model)[1].get("max_grid", 5)
    return OrthoMindTask(data.expanduser() if data else DatasetSpec(count, seed, max_grid=grid))


def _is_file_of_questions(given: Path, source: Path) -> bool:
    """False if `given` is the recording itself or the name of a topic in it."""
    return given.resolve() != source.resolve() and (bool(given.suffix) or given.exists())


def _recorded(source: Path, given: Path | None, out: Path) -> list["Question"]:
    from onecanvas_ros.core.atomic_io import replace_file, writing
    from onecanvas_ros.datasets.recorded_questions import as_lines, recorded_questions

    questions = recorded_questions(source, str(given) if given and not given.exists() else "")
    copy = out.expanduser() / "recorded_questions.jsonl"
    with writing(out):
        copy.parent.mkdir(parents=True, exist_ok=True)
    if not copy.exists():  # the user may have corrected it
        replace_file(copy, [as_lines(questions).encode()])
    _log.info(
        "To score against the truth, correct the answers in %s and give it as QUESTIONS.", copy
    )
    return questions


@contextmanager
def _progress(prefix: str) -> Iterator[Callable[["Progress"], None]]:
    """A progress bar on a terminal, and periodic log lines otherwise."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    bar, logged_s, logged_done = None, time.monotonic(), 0

    def show(progress: "Progress") -> None:
        nonlocal bar, logged_s, logged_done
        played = f"{progress.played:.0%} of the recording played" if progress.played else ""
        if sys.stderr.isatty() and not prefix:
            if bar is None:
                bar = tqdm(
                    total=progress.count, unit="question", leave=False, miniters=0, smoothing=0
                )
            bar.set_postfix_str(played, refresh=False)
            bar.update(progress.done - bar.n)
        elif logged_done < progress.count and (
            progress.done == progress.count or time.monotonic() - logged_s > LOG_EVERY_S
        ):
            logged_s, logged_done = time.monotonic(), progress.done
            _log.info(
                "%s%d of %d questions done%s",
                prefix,
                progress.done,
                progress.count,
                played and f", {played}",
            )

    try:
        with logging_redirect_tqdm([logging.getLogger("onecanvas_ros")]):
            yield show
    finally:
        if bar is not None:
            bar.close()
