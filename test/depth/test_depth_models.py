"""Each estimator on a tiny model of its real architecture."""

import json
import shutil
import subprocess
import sys

import depth_models
import numpy as np
import pytest
import scenes
import torch
from safetensors.torch import load_file, save_file
from support import assert_within

from onecanvas_ros import Config, Frame, OneCanvasError
from onecanvas_ros.depth import checkpoints
from onecanvas_ros.depth.estimator import Reconstruction
from onecanvas_ros.depth.loading import load_estimator, load_reconstructor
from onecanvas_ros.depth.multiview import PoseConditioned


def view(width=640, height=480, lens=(525, 525, 319.5, 239.5), pose=None):
    rgb = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    return Frame(rgb, None, lens, np.eye(4) if pose is None else pose, 1)


def configured(model, **more):
    return Config(depth={"model": str(model), **more}, model={"device": "cpu"})


def inputs_of(network):
    """A list that collects the arguments of each call."""
    calls = []
    network.register_forward_pre_hook(lambda _, arguments: calls.append(arguments))
    return calls


def test_v2_gives_metres_at_the_images_size(wall_model):
    depth_m = load_estimator(configured(wall_model)).estimate([view(250, 130)])

    assert (depth_m.shape, depth_m.dtype) == ((130, 250), np.float32)
    assert_within(depth_m, 2.0, 1e-5)


def test_v2_gives_the_stock_models_values_unblended(tmp_path):
    from transformers import AutoImageProcessor, AutoModelForDepthEstimation

    folder, frame = depth_models.save_v2(tmp_path), view(462, 336)
    pixels = AutoImageProcessor.from_pretrained(folder)(images=frame.rgb, return_tensors="pt")
    stock_m = AutoModelForDepthEstimation.from_pretrained(folder)(**pixels).predicted_depth[0]

    depth_m = load_estimator(configured(folder)).estimate([frame])

    assert stock_m.std() > 0.1
    assert_within(depth_m, np.kron(stock_m.detach().numpy(), np.ones((3, 3))), 1e-3)


@pytest.mark.parametrize(("width", "non_commercial"), [(384, False), (768, True), (1024, True)])
def test_v2_base_and_large_are_non_commercial(tmp_path, width, non_commercial):
    """The published configs leave out values that are DINOv2's defaults, such as Base's width."""
    from transformers import Dinov2Config

    backbone = {"hidden_size": width} if width != Dinov2Config().hidden_size else {}
    settings = {"model_type": "depth_anything", "depth_estimation_type": "metric"}
    settings["backbone_config"] = {"model_type": "dinov2", **backbone}
    (tmp_path / "config.json").write_text(json.dumps(settings))

    assert checkpoints.read_depth_checkpoint(str(tmp_path)).non_commercial == non_commercial


@pytest.fixture(scope="module")
def metric(da3_models):
    return load_estimator(configured(da3_models[0]))


@pytest.mark.parametrize(
    ("frame", "seen_hw", "factor"),
    [
        (view(), (378, 504), 1.378125),  # 525 px becomes 413.4
        # 100x504 becomes 98x504, so fx is 80 * 98/50 and fy is 90 * 2.
        (view(50, 252, (80, 90, 25, 126)), (504, 98), (156.8 + 180) / 600),
        # 21 px is a patch and a half, and goes up.
        (view(1008, 42, (600, 600, 504, 21)), (28, 504), (300 + 400) / 600),
    ],
)
def test_da3_metric_uses_the_focal_length_of_the_image_that_it_saw(metric, frame, seen_hw, factor):
    calls = inputs_of(metric._network)

    depth_m = metric.estimate([frame])

    assert calls[0][0].shape == (1, 1, 3, *seen_hw)
    assert (depth_m.shape, depth_m.dtype) == (frame.rgb.shape[:2], np.float32)
    assert_within(depth_m, 2 * factor, 1e-4)


def test_da3_sees_normalized_rgb_and_its_sky_has_no_depth(metric):
    def cloudy(module, arguments, output):
        sky = torch.full_like(output, 0.29)
        sky[..., :14, :] = 0.31
        return sky

    frame = view(1008, 84, (600, 600, 504, 42))
    frame.rgb[:] = 255, 0, 51
    calls, head = inputs_of(metric._network), metric._network.head.scratch.sky_output_conv2
    with head.register_forward_hook(cloudy):
        depth_m = metric.estimate([frame])

    assert_within(calls[0][0][0, 0, :, 5, 5], [2.2489, -2.0357, -0.9156], 1e-3)
    assert np.isnan(depth_m[:28]).all()
    assert_within(depth_m[28:], 2.0, 1e-4)


def track(*xs_m):
    poses = [scenes.matrix((x_m, 1, 0), z=0.5) for x_m in xs_m]
    return [view(252, 28, (150, 150, 126, 14), pose) for pose in poses]


def test_multi_view_da3_is_given_normalized_poses_and_scaled_to_the_metric_model(da3_models):
    estimator = load_estimator(configured(da3_models[1], metric_model=str(da3_models[0])))
    calls = inputs_of(estimator._network._network)

    depth_m = estimator.estimate(track(3, 5, 9))

    images, extrinsics, intrinsics = calls[0]
    assert images.shape == (1, 3, 3, 56, 504)
    assert_within(intrinsics[0, 1], [[300, 0, 252], [0, 300, 28], [0, 0, 1]], 1e-4)
    assert_within(extrinsics[0, :, :3, :3], np.stack([np.eye(3)] * 3), 1e-6)
    # From 0, 2 and 6 m on, the first camera lies back along the fixed x axis.
    assert_within(
        extrinsics[0, :, :3, 3], np.outer([0, 1, 3], [-np.cos(0.5), np.sin(0.5), 0]), 1e-6
    )
    assert depth_m.shape == (28, 252)
    assert depth_m.std() > 0
    assert np.median(depth_m) == pytest.approx(2.0, rel=0.05)


class Known:
    """Both kinds of network, for a scene whose unit is 4 m."""

    label, views = "known", 1
    depth_m = np.linspace(1, 5, 28 * 252, dtype=np.float32).reshape(28, 252)

    def reconstruct(self, images, posed):
        poses = np.stack([scenes.matrix(x=1.0) @ each.fixed_from_camera for each in posed])
        poses[:, :3, 3] /= 4
        confidence = np.broadcast_to(np.arange(1.0, 253), (len(posed), 28, 252))
        return Reconstruction(np.stack([self.depth_m / 4] * len(posed)), confidence, poses, [])

    def estimate(self, views):
        metric_m = self.depth_m.copy()
        metric_m[:, :100] *= 3  # where the other network is unsure
        metric_m[0] = np.nan
        return metric_m


@pytest.mark.parametrize("xs_m", [[0], [0, 0, 0.001], [0, 1, 2]], ids=["one", "still", "straight"])
def test_the_metric_model_gives_the_scale_under_any_motion(xs_m):
    depth_m = PoseConditioned(Known(), Known(), 4).estimate(track(*xs_m))

    assert np.isnan(depth_m[0]).all()
    assert_within(depth_m[1:], Known.depth_m[1:], 1e-5)


def test_without_a_metric_model_motion_gives_the_scale_or_it_is_refused():
    estimator = PoseConditioned(Known(), None, 4)

    assert_within(estimator.estimate(track(0, 0.4, 0.8)), Known.depth_m, 1e-5)
    with pytest.raises(OneCanvasError, match=r"spread over 0\.00 m"):
        estimator.estimate(track(0, 0.001, 0))


def test_a_nested_checkpoint_plays_both_parts_and_its_licence_is_named(
    da3_models, tmp_path, monkeypatch, caplog
):
    from onecanvas_ros.depth import da3

    # The bundled configuration, with small branches in place of its 1.4 billion parameters.
    config = depth_models.da3_config("da3nested-giant-large")
    splatting = {key: config.anyview[key] for key in ("gs_head", "gs_adapter")}
    config.anyview = {**depth_models.da3_config("da3-small"), **splatting}
    config.metric = depth_models.tiny_metric_config()
    monkeypatch.setattr(da3, "load_config", lambda _: config)
    network = torch.nn.ModuleDict(
        {"da3": depth_models.small_multi_view(), "da3_metric": depth_models.tiny_metric()}
    )
    folder = depth_models.save_da3(tmp_path / "nested", "da3nested-giant-large", network)

    depth_m = load_estimator(configured(folder)).estimate(track(0, 1))

    shutil.rmtree(folder)
    assert np.median(depth_m) == pytest.approx(2.0, rel=0.05)
    assert "non-commercial" in caplog.text


def test_da3_imports_no_gpl_package_and_prints_nothing(da3_models):
    script = f"""
import sys
import numpy as np
class Watch:
    def find_spec(name, *_):
        if name.split(".")[0] in ("evo", "plyfile") or name == "depth_anything_3.api":
            sys.exit(name)
sys.meta_path.insert(0, Watch)
from onecanvas_ros import Config
from onecanvas_ros.depth.unposed import predict_frames
config = Config(depth=dict(model="{da3_models[0]}", pose_model="{da3_models[1]}"))
print(len(predict_frames([np.zeros((28, 504, 3), np.uint8)] * 3, config)))
"""

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, "3\n"), done.stderr


@pytest.mark.parametrize(
    ("installed", "name"), [(True, "DA3METRIC-LARGE"), (False, "Indoor-Small")]
)
def test_auto_takes_da3_where_it_is_installed(monkeypatch, installed, name):
    monkeypatch.setattr(checkpoints, "find_spec", lambda _: installed)

    assert name in checkpoints.chosen("auto")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "depth_anything", "depth_estimation_type": "relative"}, "relative depth"),
        ({"model_type": "depth_anything"}, "relative depth"),
        ({"model_name": "da3mono-large"}, "relative depth"),
        ({"model_name": "../../x"}, "neither"),
        ({"model_type": "qwen3_vl"}, "neither"),
        ([1], "Cannot read .*config.json"),
    ],
)
def test_a_model_that_gives_no_metres_is_refused(tmp_path, settings, message):
    (tmp_path / "config.json").write_text(json.dumps(settings))

    with pytest.raises(OneCanvasError, match=message):
        load_estimator(configured(tmp_path))


def test_without_da3_the_way_to_install_it_is_given(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_name": "da3-base"}')
    monkeypatch.setattr(checkpoints, "find_spec", lambda _: None)

    for load in (load_estimator, load_reconstructor):
        with pytest.raises(OneCanvasError, match=r"not installed.*requirements-da3\.txt"):
            load(configured(tmp_path))


@pytest.mark.parametrize("family", ["v2", "da3"])
def test_missing_or_damaged_weights_are_refused(request, tmp_path, family):
    whole = request.getfixturevalue("wall_model" if family == "v2" else "da3_models")
    folder = shutil.copytree(whole if family == "v2" else whole[0], tmp_path / "model")
    file = folder / "model.safetensors"
    weights = load_file(file)
    del weights[max(each for each in weights if "head." in each)]
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(OneCanvasError, match="lacks 1 weights"):
        load_estimator(configured(folder))

    file.write_bytes(b"cut short")
    with pytest.raises(OneCanvasError, match="Cannot load"):
        load_estimator(configured(folder))
