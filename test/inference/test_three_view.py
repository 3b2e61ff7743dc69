"""Three-view inference, its evaluation and its three training stages."""

import dataclasses
import json
import shutil
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import TINY, assert_within, launch_two, recorded_logits, tiny_config

from onecanvas_ros import Config, Engine, Frame, OneCanvasError, Origin, Query, Reasoner
from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.datasets import orthomind
from onecanvas_ros.model.hub import locate
from onecanvas_ros.model.image_model import ImageModel
from onecanvas_ros.training import three_view, trainer
from onecanvas_ros.training.config import VIEWS
from onecanvas_ros.training.three_view_data import find_examples

DEMO = locate("demo-views").folder
COUNT = "How many blocks are there in the picture?"
SMALL = {"examples": 8, "batch": 4, "device_batch": 2, "max_grid": 3, "validation_samples": 2}
ON_CPU = ["--set", "model.device=cpu", "--set", "model.dtype=float32"]


def sets(**changes):
    given = {**SMALL, **changes}
    return [*ON_CPU, *(w for key, each in given.items() for w in ("--set", f"train.{key}={each}"))]


def stack(index):
    return orthomind.draw_sample(77, "test", "block_count", index, 3)


@pytest.fixture(scope="module")
def reasoner():
    return Reasoner(Config(views={"model": "demo-views"}, model={"dtype": "float32"}))


def test_an_image_gives_the_logits_of_the_stock_pipeline():
    model = ImageModel.load(locate(str(TINY)), tiny_config().model)
    rgb = np.random.default_rng(0).integers(256, size=(250, 410, 3), dtype=np.uint8)
    content = [{"type": "image"}, {"type": "text", "text": COUNT}]
    text = model.processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
    )
    inputs = model.processor(text=[text + "Front view"], images=[rgb], return_tensors="pt")
    stock = model.network.generate(
        **inputs,
        do_sample=False,
        max_new_tokens=3,
        output_logits=True,
        return_dict_in_generate=True,
    )

    with recorded_logits(model) as steps:
        model.write(model.encode(rgb), COUNT, "Front view", 3, lambda: None, None)

    for expected, (logits,) in zip(stock.logits, steps, strict=True):
        assert_within(logits, expected[0], 1e-3)


def test_the_shipped_checkpoint_counts_held_out_stacks_through_eval(run, tmp_path):
    samples = [stack(index) for index in range(60)]
    orthomind.write_folder(samples, tmp_path / "set")

    command = "eval", "orthomind", "--data", tmp_path / "set", "--model", "demo-views", "--json"
    status, out, _ = run(*command, "--out", tmp_path / "run")

    scores = json.loads(out)
    assert status == 0 and scores["by_type"]["block_count"] >= 85 > 2 * scores["baseline"]
    first = json.loads((tmp_path / "run" / "results.jsonl").read_text().splitlines()[0])
    assert first["views"].startswith("Front view") and "total" in first["reasoning"]
    assert first["reasoning"].splitlines()[0] in (tmp_path / "run" / "report.html").read_text()
    assert sum(each.stat().st_size for each in DEMO.iterdir()) < 10e6


def test_a_generated_run_has_the_six_tasks_at_the_checkpoints_grid(run, tmp_path):
    command = "eval", "orthomind", "--count", 6, "--model", "demo-views", "--out", tmp_path
    scores = json.loads(run(*command, "--seed", 5, "--json")[1])

    assert set(scores["by_type"]) == set(orthomind.TASKS) and "3x3" in scores["notes"][0]
    status, _, err = run(*command, "--seed", 6)
    assert status == 1 and "other data" in err


def test_a_picture_file_is_asked_without_any_depth_model(run, reasoner, tmp_path):
    Image.fromarray(stack(3).image).save(tmp_path / "stack.png")

    command = "ask", tmp_path / "stack.png", COUNT, "--method", "three-view", *ON_CPU
    (answer,) = json.loads(run(*command, "--model", "demo-views", "--json")[1])

    direct = reasoner.ask(stack(3).image, COUNT)
    assert (answer["answer"], answer["views"]) == (direct.text, direct.views)
    assert answer["value"] == int(direct.text) and "total" in answer["reasoning"]
    assert "No three-view model" in run(*command)[2]
    assert "--method three-view" in run(*command[:3], "--model", "demo-views")[2]


def test_given_views_start_the_reasoning_in_place_of_the_pictures(reasoner):
    shown, told = (
        stack(0),
        next(s for s in map(stack, range(1, 9)) if s.answers != stack(0).answers),
    )

    answer = reasoner.ask(shown.image, COUNT, views=told.views)

    assert answer.views == told.views != reasoner.ask(shown.image, COUNT).views
    assert answer.generated_tokens < reasoner.ask(told.image, COUNT).generated_tokens


def test_an_answer_that_is_cut_short_is_empty(reasoner):
    answer = reasoner.ask(stack(0).image, Query(COUNT, max_new_tokens=5))

    assert answer.truncated and answer.text == "" and np.isnan(answer.value) and answer.views


def test_the_engine_looks_at_the_named_cameras_newest_frame(tiny_model, reasoner):
    engine = Engine(tiny_config({"views.model": "demo-views"}), tiny_model)
    for index, camera in enumerate(("front", "front", "back")):
        lens = 400, 400, 200, 150
        engine.observe(Frame(stack(index).image, np.ones((1, 1)), lens, np.eye(4), index, camera))

    origins = Origin.camera("front"), Origin.centroid()
    views = [engine.ask(Query(COUNT, each, method="three_view")).views for each in origins]

    assert views == [reasoner.ask(stack(index).image, COUNT).views for index in (1, 2)]
    assert len({*views, reasoner.ask(stack(0).image, COUNT).views}) == 3
    with pytest.raises(OneCanvasError, match="no method"):
        Query(COUNT, method="3view")


def test_the_three_stages_chain_and_export_a_model_that_answers(run, tmp_path, monkeypatch):
    """The vision tower stays frozen, and nothing is reported to the hub."""
    reports = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(
        sys.modules["trl.trainer.base_trainer"], "send_telemetry", lambda *a, **k: reports.append(a)
    )
    start = shutil.copytree(DEMO, tmp_path / "start")
    sampling = {
        "generations": 4,
        "steps_a_rollout": 2,
        "steps": 2,
        "max_new_tokens": 120,
        "reward": "slack",
        "batch": 8,
    }
    for stage, own in (("oms", {}), ("vgr", {}), ("grpo", sampling)):
        command = "train", stage, "--model", start, "--out", tmp_path / stage, *sets(**own)
        status, out, err = run(*command, "--json")
        assert status == 0 and json.loads(out)["step"] == 2, err
        start = tmp_path / stage
    assert run("train", "export", start, "--out", tmp_path / "model")[0] == 0

    weights = [load_file(tmp_path / each / "model/model.safetensors") for each in VIEWS]
    for before, after in zip(
        [load_file(DEMO / "model.safetensors"), *weights], weights, strict=False
    ):
        changed = {key for key in after if not torch.equal(after[key], before[key].float())}
        assert changed and not any("visual" in key for key in changed)
    exported = Reasoner(Config(views={"model": str(tmp_path / "model")}))
    assert exported.ask(stack(0).image, COUNT).text.isdecimal() and not reports
    status, _, err = run(
        "train", "grpo", "--model", tmp_path / "oms", "--out", tmp_path / "x", *sets(**sampling)
    )
    assert status == 1 and "train vgr" in err


@pytest.mark.slow
def test_a_resumed_and_a_two_process_run_equal_a_plain_one(run, tmp_path, monkeypatch):
    recipe = VIEWS["vgr"].changed({**SMALL, "examples": 12, "save_steps": 1, "warmup_share": 0})
    config = ModelConfig(name="demo-views", device="cpu", dtype="float32")

    def train(name):
        three_view.train_views(*find_examples("vgr", recipe, None), config, tmp_path / name)

    def kill(self, args, state, control, **_):
        if state.global_step == 2:
            raise KeyboardInterrupt

    train("plain")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer._Progress, "on_step_end", kill)
        train("resumed")
    train("resumed")
    launch_two(
        "train",
        "vgr",
        "--model",
        "demo-views",
        "--out",
        tmp_path / "two",
        *sets(examples=12, warmup_share=0),
    )

    plain, resumed, two = (
        load_file(tmp_path / each / "model/model.safetensors")
        for each in ("plain", "resumed", "two")
    )
    torch.testing.assert_close(resumed, plain, atol=0, rtol=0)
    start, key = (
        load_file(DEMO / "model.safetensors"),
        "model.language_model.layers.0.mlp.up_proj.weight",
    )
    assert (two[key] - plain[key]).norm() < 0.02 * (plain[key] - start[key]).norm()


def test_a_folder_without_traces_is_refused_but_serves_for_bare_answers(tmp_path):
    orthomind.write_folder([dataclasses.replace(stack(0), trace="")], tmp_path, "train")

    with pytest.raises(OneCanvasError, match="no 'trace'"):
        find_examples("vgr", VIEWS["vgr"], tmp_path)
    taught, tested = find_examples("vgr", VIEWS["vgr"].changed({"bare_answers": True}), tmp_path)
    assert taught.dataset()[0]["completion"][0]["content"] == f"\\boxed{{{stack(0).answers[0]}}}"
    assert not tested
