"""Reads rows from JSON Lines, YAML, CSV and Parquet files, as editors and spreadsheets save them.

Numbers and words are kept as written, so YAML's `no` stays a string and an id of `007` keeps its
zeros.
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit
from ruamel.yaml import YAML, YAMLError, nodes

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.core.extras import require_extra

_TITLE_LINES = 100
_COMMENT_OR_VALUE = re.compile(r"(?P<comment>(#|//).*)|\S")
_Pairs = Iterable[tuple[str, Any]]


class _Object(tuple[tuple[str, Any], ...]):
    """A JSON object as key-value pairs, so that duplicate keys can be detected."""


class _NotANumber(str):
    """JSON's NaN or Infinity."""


@dataclass(frozen=True)
class Row:
    """`cells` holds what is not null, by column; `where` names the file and the line."""

    where: str
    cells: Mapping[str, Any]

    def error(self, cause: str, remedy: str) -> DatasetError:
        return DatasetError(f"{self.where}: {cause}", remedy)

    def texts(self, column: str, keep_nan: bool = False) -> tuple[str, ...]:
        """A cell's one value, or its list of them, without the empty ones.

        NaN is what pandas writes for an empty cell. Where a number is due, it may be a mistake.
        """
        cell = self.cells.get(column, [])
        items = cell if isinstance(cell, list) else [cell]
        items = [each for each in items if keep_nan or not isinstance(each, _NotANumber)]
        if not all(isinstance(each, str | int | float) for each in items):
            raise self.error(f"{column!r} is nested.", "Give text or a number, quoted if need be.")
        words = (("no", "yes")[each] if isinstance(each, bool) else str(each) for each in items)
        texts = tuple(text for each in words if (text := each.strip()))
        if any(len(each) > limits.ANSWER_CHARACTERS for each in texts):
            raise self.error(
                f"{column!r} has over {limits.ANSWER_CHARACTERS:,} characters.", "Shorten it."
            )
        if any(re.search("[\ud800-\udfff]", each) for each in texts):
            raise self.error(f"{column!r} is not valid Unicode.", "Type it again.")
        return texts

    def text(self, column: str, keep_nan: bool = False) -> str:
        texts = self.texts(column, keep_nan)
        if len(texts) > 1:
            raise self.error(f"{column!r} is a list.", "Give one value, quoted if need be.")
        return texts[0] if texts else ""

    def required(self, column: str) -> str:
        if not (text := self.text(column)):
            raise self.error(f"there is no {column!r}.", "Fill it in, or remove the row.")
        return text


def read_rows(path: Path, columns: Mapping[str, str]) -> list[Row]:
    """Read a table. `columns` maps each accepted column name to its canonical name.

    Names are compared in lower case, with underscores for spaces. Other columns keep their names.
    """
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".json", ".ndjson"):
        entries = _json_entries(path)
    elif suffix in (".yaml", ".yml"):
        entries = _yaml_entries(path)
    elif suffix in (".csv", ".tsv", ".txt"):
        entries = _csv_entries(path, columns)
    elif suffix == ".parquet":
        entries = _parquet_entries(path)
    else:
        raise DatasetError(
            f"{path} is not a .jsonl, .yaml or .csv file."
            if path.exists()
            else f"{path} does not exist.",
            "Give one of those; from a spreadsheet, save as CSV.",
        )
    try:
        rows = [_row(*each, columns) for each in islice(entries, limits.TABLE_ROWS + 1)]
    except RecursionError:
        raise DatasetError(f"{path} is nested too deeply.", "Give a plain list of rows.") from None
    if len(rows) > limits.TABLE_ROWS:
        raise DatasetError(f"{path} has over {limits.TABLE_ROWS:,} rows.", "Split it.")
    return [row for row in rows if row.cells]


def read_text(path: Path, limit_bytes: int = limits.TABLE_BYTES) -> str:
    """UTF-8, UTF-16 or Windows-1252, with any line ending as a line feed."""
    try:
        if path.stat().st_size > limit_bytes:
            raise DatasetError(f"{path} is over {limit_bytes:,} bytes.", "Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise DatasetError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    if not data:
        return ""
    # Try fixed encodings in order, since a statistical detector misreads some valid UTF-8.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text or (text and decoded.contains_replacement_characters):
        raise DatasetError(f"{path} is not text in a known encoding.", "Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def _column(name: str, columns: Mapping[str, str]) -> str:
    plain = re.sub(r"[\W_]+", "_", name.lower()).strip("_")
    return columns.get(plain, plain)


def _row(where: str, pairs: _Pairs, columns: Mapping[str, str]) -> Row:
    cells = {}
    for name, value in pairs:
        if value is None:
            continue
        if (column := _column(name, columns)) in cells and column in columns:
            raise DatasetError(f"{where}: {name!r} gives {column!r} a second time.", "Keep one.")
        cells[column] = value
    return Row(where, cells)


def _not_a_row(where: str) -> DatasetError:
    return DatasetError(
        f"{where}: this is not a row of named values.",
        'Write each row as in {"question": "What is ahead?", "answer": "sofa"}.',
    )


def _json_entries(path: Path) -> Iterator[tuple[str, _Pairs]]:
    text, end, line = read_text(path), 0, 1
    decoder = json.JSONDecoder(
        object_pairs_hook=_Object, parse_float=str, parse_int=str, parse_constant=_NotANumber
    )
    start = 0
    while found := _COMMENT_OR_VALUE.search(text, end):
        if found["comment"]:
            end = found.end()
            continue
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            opened = f" in the row that starts on line {line}" if error.lineno != line else ""
            raise DatasetError(
                f"{path}, line {error.lineno}: not valid JSON at column {error.colno}{opened} "
                f"({error.msg.removesuffix(' at')}).",
                "Write one object on each line, with straight double quotes around its text.",
            ) from None
        if isinstance(value, _Object) and [key.lower() for key, _ in value] == ["questions"]:
            value = value[0][1]
        listed = isinstance(value, list)
        for number, each in enumerate(value if listed else [value], 1):
            where = f"{path}, entry {number}" if listed else f"{path}, line {line}"
            if not isinstance(each, _Object):
                raise _not_a_row(where)
            yield where, each


def _yaml_entries(path: Path) -> Iterator[tuple[str, _Pairs]]:
    text = read_text(path, limits.YAML_TABLE_BYTES)
    try:
        documents = list(YAML(typ="safe", pure=True).compose_all(text))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise DatasetError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML "
            f"({getattr(error, 'problem', None) or str(error).splitlines()[0]}).",
            "Indent with spaces, and put quotes around text that has a colon in it.",
        ) from None
    for document in documents:
        if isinstance(document, nodes.MappingNode):
            lists = (value for key, value in document.value if _is_named(key, "questions"))
            document = next(lists, document)
        for node in document.value if isinstance(document, nodes.SequenceNode) else [document]:
            where = f"{path}, line {node.start_mark.line + 1}"
            if _yaml_value(node) is not None:
                yield where, _yaml_pairs(node, where)


def _is_named(key: Any, name: str) -> bool:
    return isinstance(key, nodes.ScalarNode) and key.value.lower() == name


def _yaml_pairs(node: Any, where: str, merge: bool = True) -> list[tuple[str, Any]]:
    if not isinstance(node, nodes.MappingNode) or not all(
        isinstance(key, nodes.ScalarNode) for key, _ in node.value
    ):
        raise _not_a_row(where)
    own = [(key.value, _yaml_value(value)) for key, value in node.value if key.value != "<<"]
    for key, value in node.value:
        if key.value == "<<" and not merge:
            raise DatasetError(f"{where}: '<<' merges a merge.", "Write its values out.")
        if key.value == "<<":
            own = [*{**dict(_yaml_pairs(value, where, merge=False)), **dict(own)}.items()]
    return own


def _yaml_value(node: Any, listed: bool = False) -> Any:
    """Text, None or a flat list. What is nested further stays a node, so aliases never expand."""
    if isinstance(node, nodes.ScalarNode):
        return None if str(node.tag).endswith(":null") else node.value
    if isinstance(node, nodes.SequenceNode) and not listed:
        return [_yaml_value(each, listed=True) for each in node.value]
    return node


def _csv_entries(path: Path, columns: Mapping[str, str]) -> Iterator[tuple[str, _Pairs]]:
    lines = io.StringIO(read_text(path)).readlines()
    first, delimiter = _find_header(path, lines, columns)
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        where = f"{path}, line {first + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise DatasetError(
                f"{where}: not valid CSV ({error}).",
                "Close each quoted cell, and double the quotes inside one.",
            ) from None
        while cells and not cells[-1]:
            cells.pop()
        header = header or cells
        if cells == header or (len(cells) == 1 and cells[0].startswith("#")):
            continue
        if len(cells) > len(header):
            raise DatasetError(
                f"{where}: there are {len(cells)} cells under {len(header)} headings.",
                f"Put double quotes around a cell that holds {delimiter!r}, and head each column.",
            )
        yield where, [(name, cell or None) for name, cell in zip(header, cells, strict=False)]


def _find_header(path: Path, lines: list[str], columns: Mapping[str, str]) -> tuple[int, str]:
    """The first line and delimiter that give the most known column names."""

    def known(place: tuple[int, str]) -> int:
        cells = lines[place[0]].split(place[1])
        return len({_column(cell, columns) for cell in cells} & columns.keys())

    places = [(line, mark) for line in range(min(len(lines), _TITLE_LINES)) for mark in ",;\t|"]
    if not any(map(known, places)):
        names = ", ".join(dict.fromkeys(columns.values()))
        raise DatasetError(
            f"{path} has no row of headings.",
            f"Start it with one that names its columns, among: {names}.",
        )
    return max(places, key=known)


def _parquet_entries(path: Path) -> Iterator[tuple[str, _Pairs]]:
    require_extra("benchmarks", f"Reading {path}")
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches()
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"{path}, row {number}", row.items()
    except (OSError, pyarrow.ArrowException) as error:
        raise DatasetError(
            f"Cannot read {path}: {str(error).rstrip('.')}.", "Download it again."
        ) from error
