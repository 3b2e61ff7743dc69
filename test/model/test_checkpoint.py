import json
import os
import shutil

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from support import TINY, assert_within, observe_case, step_logits, tiny_config
from transformers import Qwen3VLForConditionalGeneration

from onecanvas_ros import Engine, OneCanvasError

CASE = "situated_320x240"
EXTRAS = "depth_embedding.pt", "resolved_config.json"


def load(folder, **settings):
    keys = {f"model.{key}": value for key, value in settings.items()}
    return Engine.from_config(tiny_config({"model.name": str(folder), **keys}))


def first_logits(engine):
    return step_logits(engine, observe_case(engine, CASE)[0])[1][0]


def set_settings(folder, section="data", **values):
    path = folder / "resolved_config.json"
    settings = json.loads(path.read_text())
    settings[section].update(values)
    path.write_text(json.dumps(settings))


@pytest.mark.parametrize("name", [*EXTRAS, "config.json", "model-00002-of-00002.safetensors"])
@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: os.truncate(path, 200)])
def test_a_missing_or_cut_file_is_refused(checkpoint_copy, name, harm):
    harm(checkpoint_copy / name)
    cut_shard = name.endswith("safetensors") and (checkpoint_copy / name).exists()

    with pytest.raises(OneCanvasError, match="Safetensor" if cut_shard else name):
        load(checkpoint_copy)


@pytest.mark.parametrize(
    "setting",
    [
        {"projection_mode": "cubemap"},
        {"use_depth_embedding": False},
        {"depth_embed_cartesian_fourier_use_rmsnorm": True},
        {"depth_embed_fixed_ratio": 0.5},
        {"depth_embed_learned_scale": True},
        {"inline_patch_override_rope": True},
        {"use_inline_patch_embedding": True},
        {"curriculum_zero_visual": True},
        {"curriculum_single_patch_canvas": True},
        {"depth_downsample": 2},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_an_unimplemented_setting_is_refused_by_name(checkpoint_copy, setting):
    set_settings(checkpoint_copy, **setting)

    with pytest.raises(OneCanvasError, match=f"sets {next(iter(setting))} to"):
        load(checkpoint_copy)


@pytest.mark.parametrize(
    "setting",
    [
        {"depth_embed_num_freqs": 8},
        {"depth_embed_mlp_hidden": 512},
        {"depth_embed_cartesian_fourier_per_channel_gate": True},
    ],
)
def test_an_embedding_of_another_shape_than_its_settings_is_refused(checkpoint_copy, setting):
    set_settings(checkpoint_copy, **setting)

    with pytest.raises(OneCanvasError, match=r"depth_embedding\.pt.*size mismatch"):
        load(checkpoint_copy)


def test_spans_and_scale_are_read_from_the_checkpoint(checkpoint_copy, tiny_model):
    set_settings(
        checkpoint_copy, rope_pos_range=50, temporal_raw_frame_index=True, curriculum_depth_scale=3
    )
    engine = load(checkpoint_copy)
    query, expected = observe_case(engine, CASE)

    engine.ask(query)

    canvas, offsets_m = engine.model.canvas, torch.tensor([[0.3, -0.2, 1.7]])
    released = expected["position_ids"][:, 4 : 4 + len(canvas)]
    assert_within(canvas.position_ids, released * [[7 / 100], [0.5], [0.5]], 1e-3)
    assert_within(engine.model.metric(offsets_m), 3 * tiny_model.metric(offsets_m), 1e-5)


def test_a_shard_that_lacks_a_weight_is_refused(checkpoint_copy):
    shard = checkpoint_copy / "model-00001-of-00002.safetensors"
    weights = {name: each.clone() for name, each in load_file(shard).items()}
    del weights[max(weights)]
    save_file(weights, shard)

    with pytest.raises(OneCanvasError, match="lacks 1 weights"):
        load(checkpoint_copy)


def test_code_in_the_embedding_file_is_never_run(checkpoint_copy, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"cartesian_fourier_gate": Payload()}, checkpoint_copy / "depth_embedding.pt")

    with pytest.raises(OneCanvasError, match="plain tensors"):
        load(checkpoint_copy)
    assert not (tmp_path / "ran").exists()


def test_a_stored_merger_replaces_the_vision_towers(checkpoint_copy, tiny_model):
    merger = tiny_model.network.model.visual.merger
    stored = {name: 2 * each for name, each in merger.state_dict().items()}
    torch.save(stored, checkpoint_copy / "visual_merger.pt")

    loaded = load(checkpoint_copy).model.network.model.visual.merger

    torch.testing.assert_close(dict(loaded.state_dict()), stored)


def test_a_device_that_is_absent_or_too_small_is_refused(monkeypatch):
    with pytest.raises(OneCanvasError, match="CUDA devices"):
        load(TINY, device="cuda:63")

    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 1000}))
    with pytest.raises(OneCanvasError, match=r"model needs .* GB as float32, .*and cpu has"):
        load(TINY)


@pytest.fixture
def stages(checkpoint_copy, tmp_path):
    """A plain base model, and two adapters of which the second has the OneCanvas files."""
    folders = [tmp_path / "stage1", tmp_path / "stage2"]
    for seed, folder in enumerate(folders):
        torch.manual_seed(seed)
        lora = LoraConfig(
            r=4, lora_alpha=8, target_modules=["q_proj", "down_proj"], init_lora_weights=False
        )
        base = Qwen3VLForConditionalGeneration.from_pretrained(TINY, dtype=torch.float32)
        get_peft_model(base, lora).save_pretrained(folder)
    for name in EXTRAS:
        shutil.move(checkpoint_copy / name, folders[1])
    return checkpoint_copy, folders


def test_adapters_merge_to_the_weights_worked_out_by_hand(stages, engine):
    base, adapters = stages
    by_hand = load(TINY)
    weights = by_hand.model.network.state_dict()
    for folder in adapters:
        lora = load_file(folder / "adapter_model.safetensors")
        for name in (each for each in lora if "lora_A" in each):
            target = name.removeprefix("base_model.model.").replace("lora_A.", "")
            weights[target] += 8 / 4 * lora[name.replace("lora_A", "lora_B")] @ lora[name]

    merged = first_logits(load(base, adapters=[str(each) for each in adapters]))

    assert_within(merged, first_logits(by_hand), 1e-3)
    assert np.abs(merged - first_logits(engine)).max() > 0.5


def test_adapters_that_would_silently_not_apply_are_refused(stages):
    base, (first, second) = stages
    with pytest.raises(OneCanvasError, match=r"is a LoRA adapter.*model\.adapters"):
        load(second)
    with pytest.raises(OneCanvasError, match="metric embedding"):
        load(base, adapters=[str(first)])

    set_settings(second, "training", lora_checkpoint_merge=True, lora_checkpoint_path="run/stage1")
    with pytest.raises(OneCanvasError, match="on top of another adapter"):
        load(base, adapters=[str(second)])

    path = first / "adapter_model.safetensors"
    renamed = {
        name.replace("language_model.", ""): each.clone() for name, each in load_file(path).items()
    }
    save_file(renamed, path)
    with pytest.raises(OneCanvasError, match=r"stage1 (lacks|has no place)"):
        load(base, adapters=[str(first), str(second)])
