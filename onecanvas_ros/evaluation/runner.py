"""Runs or resumes an evaluation, and writes each result as it arrives."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from onecanvas_ros.core.atomic_io import locked
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.config.loader import flatten
from onecanvas_ros.core.errors import InvalidQueryError, NoFramesError, OneCanvasError, RunError
from onecanvas_ros.core.records import Method
from onecanvas_ros.datasets.benchmarks import SceneQuestion
from onecanvas_ros.datasets.moments import Moment
from onecanvas_ros.datasets.questions import Question, read_questions
from onecanvas_ros.datasets.scenes import frame_revisions
from onecanvas_ros.evaluation import fingerprints
from onecanvas_ros.evaluation.distributed import ProcessGroup
from onecanvas_ros.evaluation.model_under_test import Asker, ModelUnderTest
from onecanvas_ros.evaluation.protocols import OWN
from onecanvas_ros.evaluation.report import write_report
from onecanvas_ros.evaluation.results import RESTART, Header, Result, Run, RunFolder
from onecanvas_ros.evaluation.summary import Summary
from onecanvas_ros.evaluation.tasks import RecordingTask, Task
from onecanvas_ros.evaluation.thumbnails import Pictures
from onecanvas_ros.memory import Memory

_log = logging.getLogger(__name__)

# Each question is asked from its own origin, never from a cached one close by, so that its answer
# does not depend on which question came before it.
_EXACT_ORIGIN = {"query.reuse_within_m": 0, "query.reuse_within_rad": 0}
_IGNORED_SETTINGS = (
    *("autostart", "model.name", "model.adapters", "model.device", "memory.file"),
    *("memory.autosave_s", "query.timeout_s", "query.queue_depth", "views.model", "locate."),
    *("model.compile", "query.rest_s", "query.parser", "query.min_confidence"),
)


@dataclass
class Progress:
    """This process's progress. `played` is the fraction of the recording replayed."""

    done: int = 0
    count: int = 0
    played: float = 0.0


@dataclass(frozen=True)
class Outcome:
    """`skipped` counts the requested questions whose scenes could not be read."""

    summary: Summary
    skipped: int


def evaluate(
    source: str | Path,
    questions: str | Path,
    out: str | Path,
    config: Config | None = None,
    method: Method = "canvas",
) -> Summary:
    """Score a model on a recording, as `onecanvas eval` does, in a single process."""
    config = config or Config()
    task = RecordingTask(source, read_questions(questions), method)
    outcome = run_task(task, ModelUnderTest.configured(config, method), config, out)
    assert outcome
    return outcome.summary


def run_task(
    task: Task,
    model_under_test: ModelUnderTest,
    config: Config,
    out: str | Path,
    *,
    group: ProcessGroup | None = None,
    limit: int | None = None,
    restart: bool = False,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Outcome | None:
    """Returns None except on rank 0. `limit` asks only the first N questions."""
    group, folder = group or ProcessGroup(alone=True), RunFolder(out)
    own = {**_EXACT_ORIGIN, "model.device": group.device(config.model.device)}
    config = Config.from_settings({**config.settings(), **own})
    header = _header(task, model_under_test, config)
    ready = [each for batch in task.batches(task.questions) for each in batch]
    wanted = ready[:limit] if limit else task.questions

    memory = Memory(config, model_under_test.layout)
    asker = cache(lambda: model_under_test.start(config, memory, Pictures(folder.pictures)))

    with ExitStack() as held:

        def begin() -> set[str]:
            held.enter_context(locked(folder.path))
            if restart and folder.header_file.exists():
                asker()  # load first, so that a failure does not erase the earlier run
            return {each.id for each in _begin(folder, header, task, restart).results}

        done = group.on_main(begin)
        if not all(group.gather(folder.header_file.exists())):
            raise RunError(f"Not every process sees {out}.", "Give a folder that they all share.")
        batches = task.batches([each for each in wanted if each.id not in done])
        batches = [batches[index] for index in group.share([len(each) for each in batches])]
        with folder.appending(group.rank if group.size > 1 else None) as append:
            for result in _answer(task, batches, memory, asker, on_progress):
                append(result)
        notes = dict.fromkeys(note for each in group.gather(task.notes) for note in each)
        if group.rank:
            return None
        results = _in_order(folder.read().results, task)
        run = folder.store(header.model_copy(update={"notes": tuple(notes)}), results)
        if all(each.prediction is None for each in results):
            why = results[0].error if results else list(notes)[-1]
            raise RunError("No question could be answered.", why)
        summary = run.summary()
        write_report([run], folder.report_file, [summary])
        return Outcome(summary, len({each.id for each in wanted} - {each.id for each in results}))


def _header(task: Task, model_under_test: ModelUnderTest, config: Config) -> Header:
    settings = flatten(config.model_dump(mode="json"))
    return Header(
        protocol=task.protocol.name,
        source=_printable(str(task.source.resolve() if task.source.exists() else task.source)),
        source_fingerprint=task.fingerprint,
        frame_revisions=frame_revisions(
            each.dataset for each in task.questions if isinstance(each, SceneQuestion)
        ),
        model=_printable(model_under_test.label),
        model_fingerprint=model_under_test.fingerprint,
        settings={key: value for key, value in settings if not key.startswith(_IGNORED_SETTINGS)},
        total=task.total,
        notes=tuple(task.notes),
    )


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _begin(folder: RunFolder, header: Header, task: Task, restart: bool) -> Run:
    """Start or resume a run. Earlier answers are rescored against the current ground truth."""
    earlier = folder.earlier(restart)
    answered = [each for each in earlier.results if each.prediction is not None] if earlier else []
    if not (earlier and answered):
        folder.clear()
        return folder.store(header, [])
    if difference := _difference(earlier.header, header):
        raise RunError(f"{folder.path} holds a run {difference}.", RESTART)

    def identity(name: str, fingerprint: str) -> tuple[str, str]:
        """Users' ids may be row numbers, which shift when a row is inserted."""
        return "" if task.protocol is OWN else name, fingerprint

    known = {identity(each.id, each.fingerprint): each for each in answered}
    asked = [(each, identity(each.id, fingerprints.of_question(each))) for each in task.questions]
    if gone := known.keys() - {key for _, key in asked}:
        name = min(known[key].id for key in gone)
        raise RunError(
            f"{folder.path} holds an answer to the question {name!r}, which has since been changed "
            "or removed.",
            RESTART,
        )
    _log.info("Resuming: %s holds %d answers.", folder.path, len(answered))
    kept = [
        known[key].model_copy(update={"id": each.id, **_scored(task, each, known[key].prediction)})
        for each, key in asked
        if key in known
    ]
    return folder.store(header, kept)


def _difference(old: Header, new: Header) -> str:
    if (old.protocol, old.source_fingerprint) != (new.protocol, new.source_fingerprint):
        return f"on other data ({old.protocol} questions, on {old.source} as it was then)"
    if old.frame_revisions != new.frame_revisions:
        names = " and ".join(sorted(old.frame_revisions | new.frame_revisions))
        return f"in which the frames of {names} were chosen or resized differently"
    if old.model_fingerprint != new.model_fingerprint:
        return f"of another model ({old.model}, as it was then)"
    # Runs that predate this setting can resume with either value.
    old.settings.setdefault("query.check_presence", new.settings["query.check_presence"])
    # A setting missing from one run counts as its default. Per-camera settings have none.
    defaults = dict(flatten(Config().model_dump(mode="json")))
    for key in sorted(old.settings.keys() | new.settings.keys()):
        then, now = old.settings.get(key, defaults.get(key)), new.settings.get(key)
        if then != now and (None not in (then, now) or key.startswith("cameras.")):
            return f"with {key} = {then}, where it is now {now}"
    return ""


def _in_order(results: Sequence[Result], task: Task) -> list[Result]:
    by_id = {each.id: each for each in results}
    return [by_id[each.id] for each in task.questions if each.id in by_id]


def _scored(task: Task, question: Question, prediction: str | None) -> dict[str, Any]:
    return {
        "type": question.type,
        "split": question.split,
        "truth": question.answers,
        "prediction": prediction,
        "score": 0.0 if prediction is None else task.protocol.measure.score(prediction, question),
    }


def _answer(
    task: Task,
    batches: Sequence[Sequence[Question]],
    memory: Memory,
    asker: Callable[[], Asker],
    on_progress: Callable[[Progress], None],
) -> Iterator[Result]:
    progress, ask = Progress(count=sum(map(len, batches))), None

    def show(played: float) -> None:
        progress.played = played
        on_progress(progress)

    for moment in task.moments(batches, memory, show):
        if ask is None and not isinstance(moment.shown, OneCanvasError):
            ask = asker()
        question, fields = moment.question, _ask(ask, moment)
        yield Result(
            id=question.id,
            scene=getattr(question, "scene", ""),
            at=question.at_s,
            question=question.text,
            fingerprint=fingerprints.of_question(question),
            **(fields | _scored(task, question, fields.get("prediction"))),
        )
        progress.done += 1
        on_progress(progress)


def _ask(ask: Asker | None, moment: Moment) -> dict[str, Any]:
    """A rejected question is a result. A system error, such as out of memory, stops the run."""
    question, shown = moment
    if isinstance(shown, OneCanvasError):
        return {"error": str(shown)}
    assert ask
    try:
        return ask(question, shown)
    except (InvalidQueryError, NoFramesError) as error:
        return {"error": str(error)}
