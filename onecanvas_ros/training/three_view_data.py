"""The three-view stages' examples, as rows for TRL. Each is drawn or read when it is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import Dataset
from PIL import Image

from onecanvas_ros.core.errors import DatasetError
from onecanvas_ros.datasets import orthomind
from onecanvas_ros.training.config import ViewsRecipe


@dataclass(frozen=True)
class Examples:
    """Examples from a folder, or generated ones if `entries` is None."""

    stage: str
    recipe: ViewsRecipe
    split: str
    entries: Sequence[orthomind.Entry] | None

    def __len__(self) -> int:
        most = self.recipe.examples if self.split == "train" else self.recipe.validation_samples
        return most if self.entries is None else min(len(self.entries), most)

    def dataset(self) -> Dataset:
        return Dataset.from_dict({"number": range(len(self))}).with_transform(self._rows)

    def _rows(self, wanted: dict[str, list[int]]) -> dict[str, list[Any]]:
        rows = [self._row(self._sample(each)) for each in wanted["number"]]
        return {key: [row[key] for row in rows] for key in rows[0]}

    def _sample(self, number: int) -> orthomind.Sample:
        if self.entries is not None:  # spread over the folder, whose tasks come one after another
            return self.entries[number * len(self.entries) // len(self)].load()
        recipe, tasks = self.recipe, self.recipe.tasks or orthomind.TASKS
        turn, at = divmod(recipe.first_example + number, len(tasks))
        index = turn * tasks.count(tasks[at]) + tasks[:at].count(tasks[at])
        return orthomind.draw_sample(recipe.seed, self.split, tasks[at], index, recipe.max_grid)

    def _row(self, sample: orthomind.Sample) -> dict[str, Any]:
        question = orthomind.VIEWS_REQUEST if self.stage == "oms" else sample.question
        row = {
            "image": Image.fromarray(sample.image),
            "prompt": [{"role": "user", "content": question}],
        }
        if self.stage == "grpo":
            return {**row, "answers": list(sample.answers)}
        target = _target(self.stage, self.recipe, sample)
        return {**row, "completion": [{"role": "assistant", "content": target}]}


def _target(stage: str, recipe: ViewsRecipe, sample: orthomind.Sample | orthomind.Entry) -> str:
    if stage == "oms":
        return sample.views
    return f"\\boxed{{{sample.answers[0]}}}" if recipe.bare_answers else sample.trace


def find_examples(
    stage: str, recipe: ViewsRecipe, folder: Path | None
) -> tuple[Examples, Examples]:
    """The training and validation examples, checked without loading a model."""
    orthomind.DatasetSpec(1, tasks=sorted(set(recipe.tasks)) or orthomind.TASKS)
    train_set = val_set = None
    if folder:
        train_set = orthomind.read_folder(folder, "train")
        val_set = orthomind.read_folder(folder, "test") if any(folder.rglob("test.jsonl")) else []
        train_set, val_set = (
            [each for each in part if each.task in (recipe.tasks or orthomind.TASKS)]
            for part in (train_set, val_set)
        )
        if not train_set:
            raise DatasetError(f"{folder} has none of train.tasks.", "Leave that setting out.")
        if stage != "grpo":
            val_set = [each for each in val_set if _target(stage, recipe, each)]
        for each in train_set + val_set:
            _check(stage, recipe, each)
    return Examples(stage, recipe, "train", train_set), Examples(stage, recipe, "test", val_set)


def _check(stage: str, recipe: ViewsRecipe, entry: orthomind.Entry) -> None:
    target = _target(stage, recipe, entry)
    if stage != "grpo" and not target:
        column = "views" if stage == "oms" else "trace"
        raise DatasetError(
            f"The example {entry.id!r} has no {column!r} to learn.",
            "Add it, or train on generated examples by leaving out --data.",
        )
    if "<|" in entry.question + target:
        raise DatasetError(
            f"The example {entry.id!r} holds '<|', which would be read as a control token.",
            "Remove it.",
        )
