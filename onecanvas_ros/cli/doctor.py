"""Commands that check and describe: `doctor` and `config`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Json,
    Model,
    Sets,
    load_config,
    print_json,
    progress,
    require_ros,
)
from onecanvas_ros.core.errors import RecordingError, StorageError, as_user_error

if TYPE_CHECKING:
    from onecanvas_ros.core.config import ModelConfig
    from onecanvas_ros.ingest.doctor import Report


def doctor(
    context: typer.Context,
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[SOURCE]", help="A recording. Default: the live robot."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=3600, help="How long to listen to the live robot.")
    ] = 8.0,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Say why frames do not arrive or fit together, or the GPU is unusable, and what to change."""
    from onecanvas_ros.ingest.doctor import Report, examine_recording

    settings = load_config(config, sets, model)
    logging.getLogger("onecanvas_ros").setLevel(logging.ERROR)  # the report says it all
    with progress("Checking") as show:
        if source:
            try:
                report = examine_recording(source, settings, show)
            except (RecordingError, StorageError) as error:
                report = Report({}, 0.0, [error])
        else:
            require_ros()
            from onecanvas_ros.ros.tools.live_doctor import examine_robot

            report = examine_robot(settings, seconds, context.obj, show)
    _examine_gpu(report, settings.model)
    if as_json:
        problems = [{"cause": each.cause, "remedy": each.remedy} for each in report.problems]
        print_json({"ok": not problems, **vars(report), "problems": problems})
    else:
        _print_report(report)
    raise typer.Exit(1 if report.problems else 0)


def _examine_gpu(report: "Report", config: "ModelConfig") -> None:
    """PyTorch takes seconds to import, so it is tried only where the driver finds a GPU."""
    from onecanvas_ros.model.driver import find_gpu

    try:
        if config.device != "cpu" and (gpu := find_gpu(int(config.device.partition(":")[2] or 0))):
            from onecanvas_ros.model.gpu_trial import try_gpu

            report.notes.append(f"The GPU is the {gpu}. {try_gpu(config)}")
    except Exception as error:  # noqa: BLE001 - a PyTorch that cannot be imported is a finding
        report.add(as_user_error(error))


def _print_report(report: "Report") -> None:
    if report.topics or report.seconds:
        print(f"Messages in {report.seconds:.1f} s:{'' if report.topics else ' none'}")
    for topic, count in report.topics.items():
        rate = f"{count / report.seconds:7.1f} Hz" if count > 1 and report.seconds else " " * 10
        print(f"{count:9} {rate}  {topic}")
    for name, figures in report.cameras.items():
        print(f"\nCamera {name!r}:")
        for key, value in figures.items():
            print(f"  {key:24} {'-' if value in (None, '') else value}")
    print()
    for note in report.notes:
        print(f"Note: {note}")
    for problem in report.problems:
        print(f"\nProblem: {problem.cause}\n    Fix: {problem.remedy}")
    if not report.problems:
        print("\nNo problem found.")


def config(
    markdown: Annotated[bool, typer.Option("--markdown", help="As a reference table.")] = False,
) -> None:
    """Print every setting with its default, as a YAML file to start from."""
    from onecanvas_ros.core.config import reference

    print(reference.as_markdown() if markdown else reference.as_yaml())
