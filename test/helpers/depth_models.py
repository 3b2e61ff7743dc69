"""Tiny depth models of the real architectures, with outputs that are known by construction."""

import json
import math
import shutil
from contextlib import redirect_stdout

import torch
from safetensors.torch import save_model


def save_v2(folder, wall_m=None, kind="metric"):
    from transformers import (
        DepthAnythingConfig,
        DepthAnythingForDepthEstimation,
        Dinov2Config,
    )

    from onecanvas_ros.depth.random_init import save_v2_processor

    backbone = Dinov2Config(
        hidden_size=32,
        num_hidden_layers=4,
        num_attention_heads=2,
        image_size=518,
        patch_size=14,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=32,
        neck_hidden_sizes=[8, 16, 32, 32],
        fusion_hidden_size=16,
        head_hidden_size=8,
        depth_estimation_type=kind,
        max_depth=20,
        initializer_range=0.15,
    )
    torch.manual_seed(0)
    network = DepthAnythingForDepthEstimation(config)
    if wall_m:
        constant(network.head.conv3, math.log(wall_m / (20 - wall_m)))
    network.save_pretrained(folder)
    save_v2_processor(folder, side_px=112)
    return folder


def constant(layer, value):
    layer.weight.data.zero_()
    layer.bias.data.fill_(value)


def last_convolution(head):
    return [each for each in head.modules() if isinstance(each, torch.nn.Conv2d)][-1]


def da3_config(preset):
    from depth_anything_3.cfg import load_config
    from depth_anything_3.registry import MODEL_REGISTRY

    return load_config(MODEL_REGISTRY[preset])


def tiny_metric_config():
    config = da3_config("da3metric-large")
    config.net.name, config.net.out_layers = "vits", [2, 5, 8, 11]
    config.head.dim_in, config.head.features, config.head.out_channels = 384, 16, [8, 16, 32, 32]
    return config


def built(config):
    from depth_anything_3.cfg import create_object

    torch.manual_seed(0)
    with redirect_stdout(None):
        return create_object(config)


def tiny_metric():
    network = built(tiny_metric_config())
    constant(last_convolution(network.head.scratch.output_conv2), math.log(2))
    constant(last_convolution(network.head.scratch.sky_output_conv2), 0)
    return network


def small_multi_view():
    return built(da3_config("da3-small"))


def save_da3(folder, preset, network):
    """As the makers' wrapper saves it."""
    folder.mkdir()
    wrapper = torch.nn.Module()
    wrapper.model = network
    save_model(wrapper, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"model_name": preset}))
    return folder


def cached(folder, cache, name):
    """Copy a checkpoint into a cache of Hugging Face's layout. Returns its folder there."""
    root, commit = cache / f"models--{name.replace('/', '--')}", "0" * 40
    (root / "refs").mkdir(parents=True)
    (root / "refs" / "main").write_text(commit)
    return shutil.copytree(folder, root / "snapshots" / commit)
