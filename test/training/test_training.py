import dataclasses
import json
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import scans
import torch
from peft import PeftModel
from safetensors.torch import load_file
from support import TINY, assert_within, launch_two, observe_case, step_logits, tiny_config

from onecanvas_ros import Engine, Origin
from onecanvas_ros.core.errors import ConfigError, RunError
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.memory.canvas.placement import marked_token, place, place_cells
from onecanvas_ros.model.checkpoint import read_checkpoint
from onecanvas_ros.model.loading import load_parts
from onecanvas_ros.sim.drive import Scenario
from onecanvas_ros.sim.writer import write_drive
from onecanvas_ros.training import mixture, sharding, trainer
from onecanvas_ros.training.config import ADAPT, CURRICULUM
from onecanvas_ros.training.data import Data, find_data
from onecanvas_ros.training.episodes import Written
from onecanvas_ros.training.feature_cache import View
from onecanvas_ros.training.packing import Exchange, Pack, collate
from onecanvas_ros.training.stages import train_adapt, train_curriculum
from onecanvas_ros.training.train_model import TrainModel
from onecanvas_ros.training.validation import box_f1, validate

SETTINGS = {"model.dtype": "float32", "model.device": "cpu", "memory.max_frames": 3}
SMALL = {"steps": 4, "batch": 2, "rank": 4, "alpha": 8, "rate": 1e-3, "validation_samples": 2}
ADAPTER = "adapter/adapter_model.safetensors"


def sets(**changes):
    given = {**SETTINGS, **{f"train.{key}": each for key, each in {**SMALL, **changes}.items()}}
    return [word for key, value in given.items() for word in ("--set", f"{key}={value}")]


def config(name=TINY, **model):
    return tiny_config(
        {
            **SETTINGS,
            "model.image_size": "320x240",
            "model.name": str(name),
            **{f"model.{k}": v for k, v in model.items()},
        }
    )


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    write_drive(Scenario(3, seconds=14, rooms=1, camera_hz=2), folder, lambda share: None)
    return folder


@pytest.fixture(scope="module")
def own(drive):
    return find_data(None, [(drive / "bag", drive / "questions.jsonl")], 0, "320x240")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A Qwen3-VL that has no metric embedding yet."""
    skipped = shutil.ignore_patterns("depth_embedding.pt", "resolved_config.json", "lineage.json")
    return shutil.copytree(TINY, tmp_path_factory.mktemp("plain") / "base", ignore=skipped)


@pytest.fixture(scope="module")
def first_stage(tmp_path_factory, own, plain):
    folder = tmp_path_factory.mktemp("first") / "run"
    train_curriculum(own, config(plain), CURRICULUM.changed(SMALL), folder)
    return folder


@pytest.fixture(scope="module")
def second_stage(tmp_path_factory, own, first_stage):
    folder = tmp_path_factory.mktemp("second") / "run"
    train_adapt(own, config(first_stage), ADAPT.changed(SMALL), folder)
    return folder


@pytest.fixture
def pupil():
    """A model of its own, since a student changes the way that it attends."""
    return Engine.from_config(tiny_config()).model


def golden_pack(engine, case):
    """A golden case's question, with the answer that the engine gives and its logits."""
    query, _ = observe_case(engine, case)
    _, logits = step_logits(engine, query)
    canvas = engine.model.canvas
    frames_m = [each.points_m for each in canvas.keyframes]
    placement, cells = place_cells(frames_m, canvas.origin, engine.model.layout)
    features = [
        engine.model.features(k)[:, own] for k, own in zip(canvas.keyframes, cells, strict=True)
    ]
    marks = [marked_token(canvas, each, 1) for each in query.marks]
    exchange = Exchange(query.question, "x", "any", marks)
    return Pack(placement, torch.cat(features, dim=1).clone(), [exchange]), logits


def random_pack(seed, answers, count=40):
    rng = np.random.default_rng(seed)
    frames = np.sort(rng.integers(4, size=count))
    placement = place(
        rng.normal(0, 2, (count, 3)), frames, 4, Origin.at((0, 0, 1), 1), TokenLayout()
    )
    features = torch.from_numpy(rng.normal(size=(4, count, 64))).float()
    exchanges = [Exchange("What is " + "it " * at, each, "any") for at, each in enumerate(answers)]
    return Pack(placement, features, exchanges)


@pytest.mark.parametrize("case", ["markers_320x240", "situated_320x240"])
def test_training_computes_the_logits_that_inference_does(engine, pupil, case):
    pack, logits = golden_pack(engine, case)
    trained = TrainModel(pupil)(**collate([pack], pupil.prompt))["logits"]
    assert_within(trained[0].detach(), logits[0], 1e-3)


def test_packed_and_unpacked_losses_and_gradients_agree(pupil):
    packs = [random_pack(1, ["left", "2.5", "the red sofa"]), random_pack(2, ["no", "B"], 25)]
    student = TrainModel(pupil).requires_grad_()
    weights = [student.metric.gate, *student.model.language_model.layers[0].parameters()]
    packed = student(**collate(packs, pupil.prompt))
    count = len(packed["logits"])
    alone = sum(
        student(**collate([single], pupil.prompt), num_items_in_batch=count)["loss"]
        for pack in packs
        for single in (dataclasses.replace(pack, exchanges=[each]) for each in pack.exchanges)
    )
    assert packed["loss"].item() == pytest.approx(alone.item(), abs=1e-5)
    gradients = (torch.autograd.grad(each, weights) for each in (packed["loss"], alone))
    for together, apart in zip(*gradients, strict=True):
        torch.testing.assert_close(together, apart, atol=1e-5, rtol=1e-3)


def test_a_token_of_weight_three_stands_for_three(pupil):
    """In the first layer, where copies of a token are still alike."""
    text = pupil.network.model.language_model
    text.layers, text.config.num_hidden_layers = text.layers[:1], 1
    pack = dataclasses.replace(random_pack(1, ["left"], 3), weights=np.array([1.0, 3, 1]))
    pack = dataclasses.replace(pack, features=pack.features[:1])
    spread, one = [0, 1, 1, 1, 2], pack.placement
    copies = place(one.points_m[spread], one.frame_index[spread], 4, one.origin, TokenLayout())
    losses = [
        TrainModel(pupil)(**collate([each], pupil.prompt))["loss"].item()
        for each in (pack, Pack(copies, pack.features[:, spread], pack.exchanges))
    ]
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)


def test_pinning_makes_the_gate_irrelevant(pupil):
    batch = collate([random_pack(1, ["left"])], pupil.prompt)
    before = [TrainModel(pupil, ratio)(**batch)["loss"].item() for ratio in (0.5, 0)]
    pupil.metric.gate.data *= 7
    after = [TrainModel(pupil, ratio)(**batch)["loss"].item() for ratio in (0.5, 0)]
    assert after[0] == pytest.approx(before[0], abs=1e-5) and abs(after[1] - before[1]) > 1e-3


def test_validation_scores_what_greedy_decoding_says(engine, pupil):
    from accelerate import Accelerator

    pack, logits = golden_pack(engine, "situated_320x240")
    truth = "x" * (len(logits) - 1)  # a token for each letter, so the answer gets as many
    assert len(pupil.prompt.answer(truth)) == len(logits) > 2
    pack = dataclasses.replace(
        pack, exchanges=[dataclasses.replace(pack.exchanges[0], answer=truth)]
    )
    said = []
    with torch.no_grad():
        validate(
            TrainModel(pupil),
            Accelerator(cpu=True),
            [pack],
            pupil.prompt,
            lambda text, _: said.append(text) or 0,
        )
    assert said == [pupil.prompt.text(logits.argmax(axis=1).tolist())]


def test_box_f1_matches_boxes_one_to_one():
    def boxes(*xs):
        return json.dumps([{"bbox_3d": [x, 0, 0, 1, 1, 1]} for x in xs])

    # Unit cubes 0.59 apart share 0.258 of their union, and those 0.61 apart 0.242.
    assert [box_f1(boxes(x), boxes(0)) for x in (0.59, 0.61)] == [1, 0]
    assert box_f1(boxes(0, 0.1, 9), boxes(0, 5)) == pytest.approx(2 / 5)
    assert [box_f1(each, boxes(0)) for each in ("[]", "[{", '[{"bbox_3d": [1]}]', "7")] == [0] * 4


def test_the_first_stage_hands_over_half_the_features_norm(first_stage, plain):
    settings = config(plain, adapters=[str(first_stage / "adapter")]).model
    metric = load_parts(read_checkpoint(settings), settings).metric
    rng = np.random.default_rng(0)
    points = rng.normal(size=(50_000, 3))
    points *= rng.uniform(0.3, 6, (50_000, 1)) / np.linalg.norm(points, axis=1, keepdims=True)
    embedded = metric(torch.from_numpy(points).float()).norm(dim=1).mean()
    real = load_file(first_stage / "pool.safetensors")["pool"][0].norm(dim=1).mean()
    assert embedded / real == pytest.approx(0.5, rel=0.01)


def test_a_raw_first_stage_is_handed_off_once(own, checkpoint_copy, tmp_path):
    settings = json.loads((checkpoint_copy / "resolved_config.json").read_text())
    settings["data"]["depth_embed_fixed_ratio"] = 0.5
    (checkpoint_copy / "resolved_config.json").write_text(json.dumps(settings))
    stored = torch.load(checkpoint_copy / "depth_embedding.pt")
    del stored["depth_handoff"]
    torch.save(stored, checkpoint_copy / "depth_embedding.pt")
    frozen = ADAPT.changed({**SMALL, "steps": 1, "embedding_rate_factor": 0})
    train_adapt(own, config(checkpoint_copy), frozen, tmp_path / "a")
    train_adapt(own, config(tmp_path / "a"), frozen, tmp_path / "b")
    raw, once, again = (
        torch.load(each / "depth_embedding.pt")
        for each in (checkpoint_copy, tmp_path / "a/adapter", tmp_path / "b/adapter")
    )
    gate, scale = "cartesian_fourier_gate", once["depth_handoff"]["gate_scale"]
    assert abs(scale - 1) > 0.05 and once[gate] == pytest.approx(raw[gate].float() * scale)
    assert again[gate] == once[gate]


def test_the_export_gives_the_logits_of_the_unmerged_adapters(
    run, second_stage, first_stage, plain, engine, tmp_path
):
    status, out, _ = run("train", "export", second_stage, "--out", tmp_path / "model", "--json")
    assert status == 0
    assert [each["stage"] for each in json.loads(out)["stages"]] == ["curriculum", "adapt"]
    assert str(tmp_path.parent) not in (tmp_path / "model" / "lineage.json").read_text()
    merged = Engine.from_config(tiny_config({"model.name": str(tmp_path / "model")}))
    pack, logits = golden_pack(merged, "markers_320x240")

    # The trainer's own checkpoint, as it was trained: LoRA beside the merged first stage.
    settings = config(plain, adapters=[str(first_stage / "adapter")]).model
    model = load_parts(read_checkpoint(settings), settings)
    unmerged = PeftModel.from_pretrained(TrainModel(model), second_stage / "checkpoint-4").eval()
    assert_within(unmerged(**collate([pack], model.prompt))["logits"][0].detach(), logits[0], 1e-3)
    assert np.abs(golden_pack(engine, "markers_320x240")[1][0] - logits[0]).max() > 0.1


def test_a_run_that_is_killed_and_resumed_equals_an_unbroken_one(
    own, plain, first_stage, tmp_path, monkeypatch
):
    def kill(self, args, state, control, **_):
        if state.global_step == 3:
            raise KeyboardInterrupt

    recipe = CURRICULUM.changed({**SMALL, "save_steps": 2})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer._Progress, "on_step_end", kill)
        train_curriculum(own, config(plain), recipe, tmp_path)
    (tmp_path / "checkpoint-3").mkdir()  # as if it had died while saving
    (tmp_path / "checkpoint-3" / "trainer_state.json").write_text('{"global_st')
    with pytest.raises(RunError, match=r"train\.rate = 0\.001, not 0\.5"):
        train_curriculum(own, config(plain), recipe.changed({"rate": 0.5}), tmp_path)
    train_curriculum(own, config(plain), recipe, tmp_path)

    resumed, unbroken = (load_file(each / ADAPTER) for each in (tmp_path, first_stage))
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)
    embeddings = (
        torch.load(each / "adapter/depth_embedding.pt") for each in (tmp_path, first_stage)
    )
    torch.testing.assert_close(*embeddings, atol=0, rtol=0)
    assert list((tmp_path / "tensorboard").glob("events.*"))


@pytest.mark.slow
def test_two_sharded_processes_train_what_one_does_in_bfloat16(run, drive, tmp_path, monkeypatch):
    """Each process encodes one of the bags."""
    command = ["train", "adapt", *["--bag", drive / "bag"] * 2, "--model", TINY, "--json"]
    command += [*sets(dropout=0, embedding_rate_factor=1, rate=1e-4, batch=4, steps=3)]
    command += ["--set", "model.dtype=bfloat16"]
    assert run(*command, "--out", tmp_path / "one")[0] == 0
    with monkeypatch.context() as patch:
        for name in ("ACCELERATE_USE_FSDP", "FSDP_CPU_RAM_EFFICIENT_LOADING"):  # as --use_fsdp does
            patch.setenv(name, "true")
        launch_two(*command, "--out", tmp_path / "two")

    assert (tmp_path / "two/checkpoint-3/pytorch_model_fsdp.bin").exists()
    one, two = (
        torch.cat([v.flatten() for k, v in load_file(each / ADAPTER).items() if "lora_B" in k])
        for each in (tmp_path / "one", tmp_path / "two")
    )
    assert (one - two).norm() < 0.01 * one.norm()  # they start at zero
    with pytest.raises(RunError, match="Resume it with 'accelerate launch --use_fsdp'"):
        sharding.check_resumable(tmp_path / "two/checkpoint-3")


@pytest.mark.parametrize("name", ["position_ids", "offsets_m"])
def test_geometry_that_was_cast_down_is_refused(pupil, name):
    batch = collate([random_pack(1, ["left"])], pupil.prompt)
    with pytest.raises(ConfigError, match=r"geometry to torch\.bfloat16"):
        TrainModel(pupil)(**batch | {name: batch[name].bfloat16()})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_trains_both_stages_in_bfloat16(drive, plain, tmp_path):
    """In processes of their own, since accelerate keeps to the device that it first met."""
    start = plain
    for stage in ("curriculum", "adapt"):
        command = ["train", stage, "--bag", drive / "bag", "--model", start, *sets(), "--json"]
        command += ["--set", "model.device=cuda", "--set", "model.dtype=bfloat16"]
        start = tmp_path / stage
        arguments = map(str, [*command, "--out", start])
        done = subprocess.run(
            [sys.executable, "-m", "onecanvas_ros", *arguments], capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        weights = load_file(start / ADAPTER).values()
        assert all(each.isfinite().all() for each in weights) and any(
            each.any() for each in weights
        )


@pytest.fixture
def public(tmp_path):
    root = tmp_path / "data"
    names = [f"scene000{at}_00" for at in range(5)]
    for at, name in enumerate(names):
        scans.write_scannet(root, name, first=3 * at)
    scans.write_scannetpp(root)
    scans.write_arkitscenes(root)
    rows = [(name, "What is ahead?", "sofa", (0.5, 0.2, 0), 1.0) for name in names]
    scans.write_sqa3d(root, rows, "train")

    def write(path, *sources):
        turns = [{"from": "human", "value": "<image>\nHow far?"}, {"from": "gpt", "value": "1.5"}]
        (root / path).parent.mkdir(parents=True)
        (root / path).write_text(json.dumps([{**each, "conversations": turns} for each in sources]))

    write(
        "VLM-3R-DATA/vsibench_train/merged_qa_scannet_train.json",
        *({"data_source": "scannet", "scene_name": each} for each in (*names, "scene0999_00")),
    )
    write("ViCA-322K/arkitscenes/base/size.json", {"video": "arkitscenes/41000001.mp4"})
    write("ViCA-322K/scannetpp/base/size.json", {"video": "scannetpp/0a1b2c3d4e.mp4"})
    write("ViCA-322K/scannet/base/size.json", {"video": "scannet/scene0001_00.mp4"})
    return root


def test_the_public_sets_train_from_features_that_are_computed_once(run, public, tmp_path):
    command = ["train", "adapt", "--data", public, "--model", TINY, "--cache", tmp_path / "cache"]
    status, out, err = run(*command, *sets(validation_steps=2), "--out", tmp_path / "a", "--json")
    assert status == 0 and "Leaving out 1 of 8 scans" in err and "scene0999_00" in err
    stage = json.loads(out)
    assert stage["data"]["vlm3r"] == stage["data"]["sqa3d_agent"] == 5
    assert stage["validation"]["loss"] > 0 and stage["step"] in (2, 4)
    assert find_data(public, [], 0, "320x240").public[0].questions[0].text == "How far?"

    for image in [*public.rglob("*.jpg"), *public.rglob("*.png")]:
        image.write_bytes(b"")
    assert run(*command, *sets(validation_steps=2), "--out", tmp_path / "b")[0] == 0
    torch.testing.assert_close(*(load_file(tmp_path / each / ADAPTER) for each in "ab"))


def test_the_mix_is_the_published_one_and_moves_only_unsituated_origins(public, monkeypatch):
    monkeypatch.setattr(mixture, "read_features", lambda views, cells: None)
    views = [View(np.ones((1, 3)), scans.camera_pose(100 * at), None) for at in range(2)]
    sources = find_data(public, [], 0, "320x240").public
    agent = Origin.at((7, 8, 1), 0.5)
    episodes = {
        each.name: [
            Written(
                "s",
                views,
                each.questions[0].origin and agent,
                [Question(id="", text=each.name, answers=("a",))],
            )
        ]
        for each in sources
    }
    mix = mixture.Mix(episodes, {each.name: each.weight for each in sources}, 1, TokenLayout(), 0)
    packs = [mix.draw(at) for at in range(4000)]
    shares = Counter(each.exchanges[0].question[:4] for each in packs)
    assert_within(
        [shares[each] / 4000 for each in ("vlm3", "sqa3", "vica")], [0.66, 0.17, 0.17], 0.02
    )
    moved = [p.placement.origin for p in packs if p.exchanges[0].question != "sqa3d_agent"]
    assert {each.placement.origin for each in packs} - set(moved) == {agent}
    assert {each.position_m for each in moved} == {(0, 0.4, 1.3), (1, 0.4, 1.3)}
    assert np.histogram([each.yaw_rad for each in moved], 4, (-np.pi, np.pi))[0].min() > 800


def test_a_held_out_scene_is_in_no_source_of_training():
    episodes = {name: [Written(f"s{at}", [], None, []) for at in range(50)] for name in "ab"}
    taught, held = (
        {each.scene for own in part.values() for each in own}
        for part in mixture.hold_out(episodes, 0.1)
    )
    assert len(held) == 5 and len(taught) == 45 and not taught & held


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["adapt"], 2, "--data, --bag or --sim"),
        (["adapt", "--sim", 1, "--set", "train.step=5"], 1, "no setting 'train.step'"),
        (["adapt", "--sim", 1, "--set", "train.rate=0"], 1, "train.rate is '0'"),
        (["adapt", "--data", "{}", "--furniture-scale", 0.6], 2, "drives of --sim"),
        (["adapt", "--data", "{}"], 1, "holds none of"),
        (["adapt", "--bag", "{}/absent", "--questions", "q.csv"], 1, "absent"),
        (["curriculum", "--sim", 1, "--size", "2b", "--model", TINY], 2, "not both"),
        (["export", "{}"], 1, "not a training run"),
    ],
)
def test_bad_input_is_named_before_a_model_is_fetched(run, tmp_path, arguments, status, message):
    arguments = [str(each).format(tmp_path) for each in arguments]
    ending, _, err = run("train", *arguments, "--out", tmp_path / "run")
    assert ending == status and message in err and not (tmp_path / "run").exists()


def test_a_run_that_failed_before_its_first_step_starts_anew(run, drive, tmp_path):
    def train(answer):
        (tmp_path / "q.csv").write_text(f"question,answer\nWhat is on my left?,{answer}\n")
        command = "train", "adapt", "--bag", drive / "bag", "--questions", tmp_path / "q.csv"
        return run(*command, "--model", "demo", "--out", tmp_path / "run", *sets(steps=1))

    assert "line 2: The model's vocabulary lacks 'giraffe'" in train("giraffe")[2]
    assert train("Red chair.")[0] == 0
    assert "other questions" in train("nothing")[2]
    assert "train export" in run("ask", drive / "bag", "?", "--model", tmp_path / "run")[2]
    status, _, err = run("train", "vgr", "--model", tmp_path / "run", "--out", tmp_path / "views")
    assert status == 1 and "would drop" in err


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RunError, match="other files"):
        train_adapt(Data(drives=1), config(), ADAPT, tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]
