"""Writes a drive to a folder."""

import json
import logging
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from onecanvas_ros.core.errors import StorageError
from onecanvas_ros.ingest.bag.writer import write_bag
from onecanvas_ros.ingest.messages import Packet
from onecanvas_ros.sim.drive import START_NS, Drive, Scenario
from onecanvas_ros.sim.questions import draw_questions

_log = logging.getLogger(__name__)


def write_drive(scenario: Scenario, folder: Path, on_progress: Callable[[float], None]) -> int:
    """Write `bag` and `questions.jsonl`, and return the number of questions."""
    bag, questions = folder / "bag", folder / "questions.jsonl"
    drive = Drive(scenario)

    def packets() -> Iterator[tuple[float, Packet]]:
        for at_s, packet in drive.packets():
            on_progress(at_s / scenario.seconds)
            yield at_s, packet

    try:
        if bag.exists() or questions.exists():
            raise StorageError(
                f"{folder} already holds a bag or questions.",
                "Remove them, or choose another folder.",
            )
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as partial:
            write_bag(Path(partial, "bag"), packets(), START_NS).rename(bag)
        rows = draw_questions(drive)
        if len(rows) < 24 and not scenario.stack:
            _log.warning(
                "This drive shows too few unmoved things for more than %d questions.", len(rows)
            )
        if (
            scenario.loop_closures
            and min(drive.route.homecomings_s, default=math.inf) > scenario.seconds
        ):
            _log.warning("The drive ends before its first loop closure; give it more --seconds.")
        questions.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    except OSError as error:
        raise StorageError(
            f"Cannot write to {folder}: {error.strerror}.", "Choose another place."
        ) from error
    return len(rows)
