"""Videos and photos as users have them, and geometry predicted from images alone."""

import json
import struct

import cv2
import depth_models
import numpy as np
import pytest
import scenes
from PIL import Image
from support import TINY, assert_within

from onecanvas_ros import Config, OneCanvasError, Pinhole
from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL
from onecanvas_ros.depth import unposed
from onecanvas_ros.depth.estimator import Reconstruction
from onecanvas_ros.depth.unposed import GeometryPredictor
from onecanvas_ros.ingest import video

LENS = Pinhole(70, 72, 48, 32)


def picture(shade, width=96, height=64):
    """Grey, with a red corner at the top left."""
    rgb = np.full((height, width, 3), shade, np.uint8)
    rgb[: height // 4, : width // 4] = 255, 0, 0
    return rgb


def shades(stills):
    for each in stills:
        assert_within(each.rgb[2, 2], [255, 0, 0], 20)
    return [int(each.rgb[-3, -3, 1]) for each in stills]


def film(path, images, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 10, images[0].shape[1::-1])
    for each in images:
        writer.write(np.ascontiguousarray(each[..., ::-1]))
    writer.release()
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("a:b.MP4", "mp4v"), ("é.avi", "MJPG"), ("c.mkv", "mp4v")]
)
def test_a_video_is_sampled_evenly_to_its_end_or_to_a_time(tmp_path, name, codec):
    path = film(tmp_path / name, [picture(6 * index) for index in range(41)], codec)

    whole, start = video.read(path, 5), video.read(path, 3, until_s=2.05)

    assert_within(shades(whole), [0, 60, 120, 180, 240], 4)
    assert_within([each.at_s for each in whole], [0, 1, 2, 3, 4], 1e-3)
    assert_within(shades(start), [0, 60, 120], 4)
    with pytest.raises(OneCanvasError, match=r"from 0 to 4\.0 s"):
        video.read(path, 3, until_s=9)


def test_a_phone_video_is_turned_upright(tmp_path):
    path = film(tmp_path / "IMG_1.MOV", [np.rot90(picture(100))] * 2)
    data = path.read_bytes()
    one, at = 0x10000, data.index(b"tkhd") + 44
    clockwise = struct.pack(">9i", 0, one, 0, -one, 0, 0, 0, 0, 0x40000000)
    path.write_bytes(data[:at] + clockwise + data[at + 36 :])

    stills = video.read(path, 2)

    assert stills[0].rgb.shape == (64, 96, 3)
    assert_within(shades(stills), 100, 4)


def test_a_video_that_is_cut_short_gives_what_is_left(tmp_path, caplog):
    path = film(tmp_path / "a.avi", [picture(index) for index in range(200)], "MJPG")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    assert len(video.read(path, 8)) == 8
    assert "promises 200 frames" in caplog.text


def test_photos_come_upright_in_the_order_of_their_numbers(tmp_path):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    Image.fromarray(np.rot90(picture(40))).save(tmp_path / "IMG_2.JPG", exif=sideways)
    Image.fromarray(picture(80, 3000, 2000)).save(tmp_path / "img_10.jpeg")
    Image.fromarray(picture(120)).convert("RGBA").save(tmp_path / "IMG_11.png")
    for stray in ("._IMG_2.JPG", "Thumbs.db", "notes.txt", "IMG_2.MOV", "IMG_2.HEIC"):
        (tmp_path / stray).write_text("something else")
    (tmp_path / "old.jpg").mkdir()

    stills = video.read(tmp_path, 32)

    assert_within(shades(stills), [40, 80, 120], 2)
    assert [each.full_hw for each in stills] == [(64, 96), (2000, 3000), (64, 96)]
    assert stills[1].rgb.shape == (853, 1280, 3)
    assert_within(shades(video.read(tmp_path, 2)), [40, 120], 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.jpg", b"not a photo", "Cannot read .*b.jpg"),
        ("b.HEIC", b"", "b.HEIC is in a format.*Export them as JPEG"),
        ("b.png", scenes.png(np.ones((4, 4), np.uint16)), "as depth images do"),
        ("b.mp4", b"not a video", "No frame of .*b.mp4"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, message):
    Image.fromarray(picture(0)).save(tmp_path / "a.jpg")
    (tmp_path / name).write_bytes(content)

    with pytest.raises(OneCanvasError, match=message):
        video.read(tmp_path / name if name.endswith("mp4") else tmp_path, 32)


def test_a_picture_beside_a_recording_does_not_hide_it(tmp_path):
    bag = scenes.write(tmp_path / "bag", scenes.packets(scenes.room_frames()[:1]))
    for folder in (tmp_path, bag):
        Image.fromarray(picture(0)).save(folder / "canvas.png")

        assert not video.is_footage(folder)


class Scene:
    """Both networks, for four level views of walls, in a tilted world whose unit is 2.5 m."""

    label, views = "scene", 1
    poses = np.stack(
        [
            scenes.matrix(xyz, z=yaw) @ BODY_FROM_OPTICAL
            for xyz, yaw in [((0, 0, 0), 0), ((1, 0.5, 0), 1), ((0, 2, 0.2), 2), ((-1, 1, 0), 4)]
        ]
    )

    def __init__(self, lens=LENS):
        self.lens = lens

    def reconstruct(self, images, posed=()):
        assert {each.shape for each in images} == {(64, 96, 3)}
        poses = scenes.matrix((3, -1, 2), zyx=(0.4, 2.0, -1.0)) @ self.poses
        poses[:, :3, 3] /= 2.5
        depth = np.ones((4, 32, 48)) * np.arange(2, 6)[:, None, None] / 2.5
        return Reconstruction(depth, np.ones_like(depth), poses, [self.lens] * 4)

    def estimate(self, views):
        depth_m = np.full((64, 96), (views[0].stamp_ns / 1e9 + 1) * views[0].intrinsics.fx / 70)
        depth_m[:8] = np.nan
        return depth_m


def test_predicted_geometry_is_in_metres_and_level_with_no_sky(caplog):
    images = [picture(0), picture(0, 192, 128), picture(0, 96, 200), picture(0)]

    frames = GeometryPredictor(Config(), (Scene(), Scene()))(images)

    assert_within([each.fixed_from_camera for each in frames], Scene.poses, 1e-6)
    for frame, wall_m in zip(frames, (2, 3, 4, 5), strict=True):
        assert (frame.estimated, frame.intrinsics) == (True, LENS)
        assert np.isnan(frame.depth_m[:8]).all()
        assert_within(frame.depth_m[8:], wall_m, 1e-5)
    assert "1 images are cropped" in caplog.text


def test_a_known_lens_gives_the_scale_and_an_absurd_one_is_replaced(tmp_path, monkeypatch, caplog):
    absurd = Scene(Pinhole(1e8, 1e8, 48, 32))
    monkeypatch.setattr(unposed, "load_reconstructor", lambda _: (absurd, absurd))
    for index in range(4):
        Image.fromarray(picture(0)).save(tmp_path / f"{index}.png")
    known = scenes.new_memory({"camera.intrinsics": [140, 140, 48, 32], **scenes.EVERY_TOKEN})
    unknown = scenes.new_memory(scenes.EVERY_TOKEN)

    video.observe(tmp_path, known)
    assert "implausible" not in caplog.text
    video.observe(tmp_path, unknown)

    assert_within(known.place.robot, [-2, 2, 0, 4 - 2 * np.pi], 1e-5)
    assert unknown.keyframes[0].photo.intrinsics.fx == pytest.approx(76.8)
    assert "implausible" in caplog.text


def test_a_video_and_photos_are_sources_of_every_command(run, da3_models, tmp_path):
    images = [picture(50 * index, 504, 56) for index in range(3)]
    video, album, memory = film(tmp_path / "walk.mp4", images), tmp_path / "album", tmp_path / "m"
    album.mkdir()
    Image.fromarray(images[0]).save(album / "1.jpg")
    metric, views = da3_models
    by_pose_model = "--set", f"depth.model={metric}", "--set", f"depth.pose_model={views}"
    by_metric_model = "--set", f"depth.model={views}", "--set", f"depth.metric_model={metric}"
    asking = "?", "--model", TINY, "--max-new-tokens", 1, "--json"

    (asked,) = json.loads(run("ask", video, *asking, *by_pose_model)[1])
    assert run("save", video, "--out", memory, *by_metric_model)[0] == 0
    (reloaded,) = json.loads(run("ask", memory, *asking)[1])
    drawn = run("canvas", album, "--out", tmp_path / "c.png", "--json", *by_pose_model)

    (tmp_path / "q.csv").write_text("question,answer\nWhat is ahead?,wall\n")
    scoring = "eval", album, tmp_path / "q.csv", "--out", tmp_path / "run", *asking[1:]

    assert json.loads(run(*scoring, *by_pose_model)[1])["count"] == 1
    assert (asked["depth_source"], asked["frames"]) == ("estimated", 3)
    for key in ("depth_source", "tokens", "origin"):
        assert reloaded[key] == asked[key]
    assert json.loads(drawn[1])["frames"] == 1
    assert "3 of its images would be used" in run("doctor", video)[1]
    assert "Leave out --at" in run("canvas", album, "--out", tmp_path / "c.png", "--at", 1)[2]


def test_offline_the_doctor_wants_only_the_models_that_photos_need(
    run, da3_models, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    Image.fromarray(picture(100)).save(photo := tmp_path / "1.jpg")
    settings = depth_models.cached(da3_models[1], tmp_path, "owner/views") / "config.json"
    doctor = "doctor", photo, "--set", "depth.model=owner/views", "--json"

    (problem,) = json.loads(run(*doctor)[1])["problems"]

    assert "DA3METRIC-LARGE is not in Hugging Face's cache" in problem["cause"]
    assert run(*doctor, "--set", f"depth.metric_model={da3_models[0]}")[0] == 0
    settings.write_text(json.dumps({"model_name": "da3nested-giant-large"}))
    assert run(*doctor)[0] == 0
