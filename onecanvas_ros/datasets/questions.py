"""Questions with their true answers, and the files in which users write them."""

import difflib
import logging
import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from onecanvas_ros.core.errors import DatasetError, InvalidQueryError
from onecanvas_ros.core.quantities import is_quantity
from onecanvas_ros.core.records import Origin, Query
from onecanvas_ros.datasets.tables import Row, read_rows

_log = logging.getLogger(__name__)

_NAMES = {
    "id": ("question_id",),
    "type": ("question_type", "category"),
    "question": ("questions",),
    "answer": ("answers", "truth", "ground_truth", "true_answer", "expected", "expected_answer"),
    "at": ("at_s", "at_seconds", "time", "time_s", "time_seconds", "seconds", "t", "timestamp"),
    "origin": (),
    "pose": (),
}
_COLUMNS = {name: column for column, others in _NAMES.items() for name in (column, *others)}
_TRUTH_VALUES = {"true": "yes", "false": "no"}
_ORIGINS = {"": None, "robot": None, "camera": Origin.camera(), "centroid": Origin.centroid()}
_CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?|\.\d+)\s*(?:s|secs?|seconds?)?")
_SPELT_NUMBER = re.compile(r"[-+\u2212]?\d+(?:[.,'\uff0e]\d+|\s\d{3})*(?:[eE][-+]?\d+)?")
# A lone point before three digits marks decimals, as in "1.250".
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?!\.\d{3}$)([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


@dataclass(frozen=True, kw_only=True)
class Question:
    """One question of a file or a benchmark.

    Attributes:
        answers: each of them is right.
        at_s: seconds from the recording's start; None for its end.
        origin: None for the robot.
        split: the part of a benchmark that it belongs to, where the score depends on that.
        where: its file and line, for messages.
    """

    id: str
    text: str
    answers: tuple[str, ...]
    type: str = "other"
    at_s: float | None = None
    origin: Origin | None = None
    split: str = ""
    where: str = field(default="", compare=False)


def read_questions(path: str | Path, need_answers: bool = True) -> list[Question]:
    """Read JSON Lines, YAML or CSV, in the file's order. A row without an id gets its number."""
    path = Path(path).expanduser()
    rows = read_rows(path, _COLUMNS)
    _check_columns(path, rows)
    questions, errors = [], []
    spellings: dict[str, str] = {}  # "Count" and "count" are one type
    for number, row in enumerate(rows, 1):
        try:
            kind = row.text("type") or "other"
            kind = spellings.setdefault(kind.casefold(), kind)
            questions.append(_question(row, str(number), kind, need_answers))
        except DatasetError as error:
            errors.append(error)
    if errors:
        more = f" {len(errors) - 1:,} more rows are invalid too." if errors[1:] else ""
        raise DatasetError(errors[0].cause + more, errors[0].remedy)
    if not questions:
        raise DatasetError(f"{path} holds no question.", "Give each a 'question' and an 'answer'.")
    check_ids(questions)
    return questions


def check_ids(questions: Iterable[Question]) -> None:
    first: dict[str, Question] = {}
    for each in questions:
        if first.setdefault(each.id, each) is not each:
            raise DatasetError(
                f"{each.where}: the id {each.id!r} is also that of {first[each.id].where}.",
                "Give each question an id of its own.",
            )


def _check_columns(path: Path, rows: list[Row]) -> None:
    """Reject misspelt columns, which would silently change a question's time or origin."""
    others = {name: row for row in reversed(rows) for name in row.cells if name not in _NAMES}
    for name, row in others.items():
        for near in difflib.get_close_matches(name, _NAMES.keys() - row.cells.keys(), 1, 0.8):
            raise row.error(f"there is no column {name!r}.", f"Did you mean {near!r}?")
    if others:
        _log.warning(
            "%s: ignoring %s. The columns read are %s.",
            path,
            ", ".join(repr(name[:40]) for name in sorted(others)[:10]),
            ", ".join(_NAMES),
        )


def _question(row: Row, number: str, kind: str, need_answers: bool) -> Question:
    text = row.required("question").replace("\N{NO-BREAK SPACE}", " ")
    answers = tuple(_answer(row, each) for each in row.texts("answer"))
    if len(answers) == 1 and (word := _TRUTH_VALUES.get(answers[0].lower())):
        answers = word, *answers  # as a spreadsheet saves a ticked box
    if need_answers and not answers:
        row.required("answer")
    try:
        query, origin = Query(text), _origin(row)
    except InvalidQueryError as error:
        raise row.error(error.cause, error.remedy) from None
    return Question(
        id=row.text("id") or number,
        text=query.question,
        answers=answers,
        type=kind,
        at_s=_seconds(row),
        origin=origin,
        where=row.where,
    )


def _answer(row: Row, text: str) -> str:
    if re.fullmatch(r"#(N/A|[A-Z/0]+[!?])", text):
        raise row.error(f"the answer is {text}.", "Correct the spreadsheet's formula.")
    return _with_plain_number(row, text)


def _with_plain_number(row: Row, text: str) -> str:
    """Rewrites an amount as spreadsheets show it, such as "0,76 m", "1 200,5" or "1.2E+03"."""
    if not (found := _SPELT_NUMBER.search(text)):
        return text
    number = unicodedata.normalize("NFKC", found[0]).replace("\N{MINUS SIGN}", "-").lstrip("+")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", number):
        plain, ambiguous = number.replace(",", "."), True
    elif grouped := _GROUPED.fullmatch(number):
        plain, ambiguous = number.replace(grouped[1], "").replace(",", "."), False
    else:
        plain, ambiguous = number.replace(",", "."), False
    if re.fullmatch(r"-?\d+(\.\d+)?[eE][-+]?\d\d?", plain):
        plain = f"{Decimal(plain).normalize():f}"
    rewritten = text[: found.start()] + plain + text[found.end() :]
    if not is_quantity(rewritten):
        return text
    if ambiguous:
        raise row.error(
            f"the comma in {text!r} may mark thousands or decimals.",
            f"Write {text.replace(',', '')} or {rewritten}.",
        )
    return rewritten


def _seconds(row: Row) -> float | None:
    text = _with_plain_number(row, row.text("at", keep_nan=True).lower())
    if text in ("", "end"):
        return None
    if not (clock := _CLOCK.fullmatch(text.replace(",", ".") if ":" in text else text)):
        raise row.error(
            f"'at' is {text[:40]!r}.",
            "Give seconds from the start, as in 90.5 or 1:30.5, or nothing for the end.",
        )
    hours, minutes, seconds = (float(part or 0) for part in clock.groups())
    return 3600 * hours + 60 * minutes + seconds


def _origin(row: Row) -> Origin | None:
    name, pose = (
        row.text("origin").lower(),
        " ".join(row.texts("pose", keep_nan=True)).strip("[]() "),
    )
    if not pose:
        if name not in _ORIGINS:
            raise row.error(
                f"'origin' is {name[:40]!r}.", "Give robot, camera or centroid, or else a 'pose'."
            )
        return _ORIGINS[name]
    if name not in ("", "pose"):
        raise row.error("there is both an 'origin' and a 'pose'.", "Keep one.")
    words = re.split(r"[,;]?\s+|;", pose)
    try:
        # Commas separate the four numbers, unless something else does: then they mark decimals.
        words = words if len(words) == 4 else pose.split(",")
        x_m, y_m, z_m, heading_rad = (float(word.replace(",", ".")) for word in words)
    except ValueError:
        raise row.error(
            f"'pose' is {pose[:80]!r}.", "Give [x, y, z, heading], in metres and radians."
        ) from None
    if abs(heading_rad) > 1.01 * math.tau:
        raise row.error(
            f"the heading is {heading_rad:g}.",
            f"Give radians; {heading_rad:g}° is {math.radians(heading_rad):.4f}.",
        )
    return Origin.at((x_m, y_m, z_m), heading_rad)


def questions_beside(bag: Path) -> Path | None:
    """A questions.jsonl in or beside a recording, as the simulator leaves one."""
    places = bag / "questions.jsonl", bag.resolve().parent / "questions.jsonl"
    return next((each for each in places if each.is_file()), None)
