"""Scores a file of any model's predictions on a public benchmark."""

from pathlib import Path

from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.datasets.tables import Row, read_rows
from onecanvas_ros.evaluation.protocols import Benchmark
from onecanvas_ros.evaluation.summary import Summary, summarise

_COLUMNS = {name: name for name in ("id", "question_id", "prediction")}


def score_predictions(benchmark: Benchmark, questions_path: Path, path: Path) -> Summary:
    """Covers the questions that have a row. One whose prediction is null or empty scores 0."""
    questions = {each.id: each for each in benchmark.read(questions_path)}
    rows = read_rows(path, _COLUMNS)
    if not any("prediction" in row.cells for row in rows):
        raise DatasetError(
            f"{path} holds no 'prediction'.",
            'Write each line as in {"id": 12, "prediction": "B"}.',
        )
    given: dict[str, Row] = {}
    for row in rows:
        key = row.text("question_id") or row.required("id")
        if key not in questions:
            raise row.error(
                f"no question of {questions_path} has the id {key[:40]!r}.",
                f"Give the file that was answered. Ids here are like {next(iter(questions))!r}.",
            )
        if given.setdefault(key, row) is not row:
            raise row.error(f"{given[key].where} has the id {key!r} too.", "Keep one of them.")
    answered = [each for each in questions.values() if each.id in given]
    predictions = [given[each.id].text("prediction") or None for each in answered]
    notes = benchmark.doubts(len(questions))
    if empty := predictions.count(None):
        notes.append(f"Rows with no prediction score 0: there are {empty:,}.")
    return summarise(benchmark, answered, predictions, len(questions), notes)
