"""Under each thing that real cameras do: the clean world points, or a refusal with the fix.

Every test runs on a synthetic room and, where the data is present, on a real lounge.
"""

import dataclasses
import struct

import cv2
import numpy as np
import pytest
import scenes
from scenes import IDENTITY, STATIC, matrix, millimetres, png, seven

from onecanvas_ros import Frame, OneCanvasError, Pinhole
from onecanvas_ros.core.errors import Code
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.sim import synthetic_messages


@pytest.fixture(params=["room", "lounge"])
def frames(request):
    if request.param == "room":
        return scenes.room_frames()
    request.getfixturevalue("data")
    return scenes.lounge_frames()


@pytest.fixture
def play(frames, tmp_path_factory):
    def run(condition, settings=None, **options):
        bag = tmp_path_factory.mktemp("condition") / "bag"
        scenes.write(bag, scenes.packets(frames, condition, **options))
        try:
            return scenes.replayed(bag, settings)
        finally:
            (bag / "bag.mcap").unlink()

    return run


def assert_clean(canvas, frames, within_m=1e-4, share=1.0, colour=0.0):
    """At least `share` of the clean tokens are there, each within `within_m` of its place."""
    clean = scenes.direct_canvas(frames)
    assert [each.stamp_ns for each in canvas.keyframes] == [
        each.stamp_ns for each in clean.keyframes
    ]
    keys = (each.frame_index * 10_000 + each.cell_index for each in (canvas, clean))
    _, ours, theirs = np.intersect1d(*keys, return_indices=True)
    errors_m = np.linalg.norm(canvas.points_m[ours] - clean.points_m[theirs], axis=1)
    assert (errors_m <= within_m).sum() >= share * len(clean)
    # Resampling closes pinholes in depth, which gives more tokens. They must lie on the surface.
    extra = np.delete(np.arange(len(canvas)), ours)
    strays = sum(not is_on_surface(canvas, token, frames) for token in extra)
    assert (len(extra) if share == 1 else strays) <= (1 - share) * len(extra)
    for got, wanted in zip(canvas.keyframes, clean.keyframes, strict=True):
        # Over 2x2 blocks, since a mosaic keeps only one colour for each pixel.
        difference = got.photo.image.astype(np.float32) - wanted.photo.image
        blocks = cv2.resize(difference, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        assert np.abs(blocks if colour else difference).mean() <= colour


def is_on_surface(canvas, token, frames):
    keyframe = canvas.keyframes[canvas.frame_index[token]]
    frame = next(each for each in frames if each.stamp_ns == keyframe.stamp_ns)
    point_m = (np.linalg.inv(frame.fixed_from_camera) @ [*canvas.points_m[token], 1])[:3]
    u, v, _ = (frame.intrinsics.matrix @ point_m / point_m[2]).astype(int)
    return (np.abs(frame.depth_m[v - 3 : v + 4, u - 3 : u + 4] - point_m[2]) < 0.03).any()


def size_of(shot):
    return shot.frame.rgb.shape[1], shot.frame.rgb.shape[0]


def float_metres(shot):
    depth_m = shot.frame.depth_m.copy()
    holes = np.flatnonzero(depth_m == 0)
    depth_m.flat[holes] = np.resize([np.nan, np.inf, -np.inf, -1.0], len(holes))
    shot.set_depth(depth_m, "32FC1")


def big_endian(shot):
    shot.set_depth(millimetres(shot.frame.depth_m).astype(">u2"), "16UC1")
    shot.depth.is_bigendian = 1


def padded_rows(shot):
    for image in (shot.rgb, shot.depth):
        rows = np.pad(image.data.reshape(image.height, -1), ((0, 0), (0, 13)), constant_values=77)
        image.data, image.step = rows.ravel(), rows.shape[1]


def packed_depth(label, encode, header=bytes(12)):
    return lambda shot: shot.compress_depth(label, header + encode(millimetres(shot.frame.depth_m)))


def converted(encoding, code):
    return lambda shot: shot.set_colour(cv2.cvtColor(shot.frame.rgb, code), encoding)


def png_colour(shot):
    data = png(shot.frame.rgb[..., ::-1])
    shot.rgb = writer.compressed(
        shot.frame.stamp_ns, synthetic_messages.OPTICAL, "rgb8; png compressed bgr8", data
    )


def stampless_info_once(shot):
    shot.info.header = shot.depth_info.header = writer.header(0, synthetic_messages.OPTICAL)
    if shot.index:
        shot.info = shot.depth_info = None


def only_p(shot):
    shot.info.k = shot.depth_info.k = np.zeros(9)


def binned(shot):
    shot.set_lens(shot.frame.intrinsics.scaled(2, 3), 2 * size_of(shot)[0], 3 * size_of(shot)[1])
    for info in (shot.info, shot.depth_info):
        info.binning_x, info.binning_y = 2, 3


def binned_region(shot):
    width, height = size_of(shot)
    full = scenes.shifted(shot.frame.intrinsics.scaled(2, 2), 40, 24)
    shot.set_lens(full, 2 * width + 100, 2 * height + 60)
    for info in (shot.info, shot.depth_info):
        info.binning_x = info.binning_y = 2
        info.roi = writer.build(
            "sensor_msgs/msg/RegionOfInterest", 40, 24, 2 * height, 2 * width, 0
        )


def calibrated_at_another_size(shot):
    shot.set_lens(shot.frame.intrinsics.scaled(3, 3), *(3 * side for side in size_of(shot)))


def leading_slashes(shot):
    shot.set_frame(f"/{synthetic_messages.OPTICAL}")
    shot.set_pose(shot.frame.fixed_from_camera, prefix="/")


def depth_stamped_apart(shot):
    apart_ns = 12_000_000 * (-1) ** shot.index
    shot.depth.header = writer.header(shot.frame.stamp_ns + apart_ns, synthetic_messages.OPTICAL)


def mounted_rolled(turns):
    def condition(shot):
        rgb, depth_m, k = shot.frame.rgb, shot.frame.depth_m, shot.frame.intrinsics
        for _ in range(turns):  # the camera rolls clockwise, so its picture turns the other way
            k = Pinhole(k.fy, k.fx, k.cy, rgb.shape[1] - 1 - k.cx)
            rgb, depth_m = np.rot90(rgb), np.rot90(depth_m)
        shot.set_colour(rgb, "rgb8")
        shot.set_depth(millimetres(depth_m), "16UC1")
        shot.set_lens(k, rgb.shape[1], rgb.shape[0])
        shot.set_pose(shot.frame.fixed_from_camera @ matrix(z=turns * np.pi / 2))

    return condition


LOSSLESS = {
    "clean": lambda shot: None,
    "float metres with NaN and infinities": float_metres,
    "mono16 depth": lambda shot: shot.set_depth(millimetres(shot.frame.depth_m), "mono16"),
    "big-endian depth": big_endian,
    "padded rows": padded_rows,
    "compressedDepth png": packed_depth("16UC1; compressedDepth png", png),
    "compressedDepth with no codec": packed_depth("16UC1; compressedDepth", png),
    "compressedDepth rvl": packed_depth("16UC1; compressedDepth rvl", scenes.encode_rvl),
    "depth as a bare png": packed_depth("16UC1; png compressed ", png, header=b""),
    "bgr8": converted("bgr8", cv2.COLOR_RGB2BGR),
    "bgra8": converted("bgra8", cv2.COLOR_RGB2BGRA),
    "rgba8": converted("rgba8", cv2.COLOR_RGB2RGBA),
    "rgb16": lambda shot: shot.set_colour(shot.frame.rgb.astype("<u2") * 257, "rgb16"),
    "png colour": png_colour,
    "one CameraInfo with a zero stamp": stampless_info_once,
    "no depth CameraInfo": lambda shot: setattr(shot, "depth_info", None),
    "only the aligned depth's CameraInfo": lambda shot: setattr(shot, "info", None),
    "K zero but P valid": only_p,
    "binning": binned,
    "binning and a region of interest": binned_region,
    "calibrated at another size": calibrated_at_another_size,
    "leading slashes": leading_slashes,
    "TF after the image": lambda shot: setattr(shot, "tf_delay_s", 0.4),
    "depth stamped 12 ms apart": depth_stamped_apart,
    "sideways": mounted_rolled(1),
    "upside down": mounted_rolled(2),
    "sideways the other way": mounted_rolled(3),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_conditions_give_the_clean_canvas(frames, play, name):
    ingest, canvas = play(LOSSLESS[name])

    assert_clean(canvas, frames)
    assert not ingest.cameras["camera"].stats.drops
    assert bool(ingest.notices) == (name in ("K zero but P valid", "calibrated at another size"))


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_float_compressed_depth_holds_inverse_depth(frames, play, codec):
    def condition(shot):
        depth_m = shot.frame.depth_m
        quantized = np.where(depth_m > 0, np.round(10100 / np.maximum(depth_m, 0.2) - 1009), 0)
        data = (png if codec == "png" else scenes.encode_rvl)(quantized.astype(np.uint16))
        header = struct.pack("<iff", 0, 10100, -1009)
        shot.compress_depth(f"32FC1; compressedDepth {codec}", header + data)

    assert_clean(play(condition)[1], frames, within_m=0.005)


def bayer(pattern):
    def condition(shot):
        mosaic = np.empty(shot.frame.rgb.shape[:2], np.uint8)
        for place, letter in enumerate(pattern):
            cells = np.s_[place // 2 :: 2, place % 2 :: 2]
            mosaic[cells] = shot.frame.rgb[cells][..., "rgb".index(letter)]
        shot.set_colour(mosaic, f"bayer_{pattern}8")

    return condition


def yuv(encoding, luma_first):
    def condition(shot):
        weights = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
        y, u, v = np.moveaxis(shot.frame.rgb / 255 @ np.transpose(weights) + (16, 128, 128), -1, 0)
        chroma = np.stack([u[:, ::2], v[:, ::2]], axis=-1).reshape(y.shape)
        pixels = np.stack([y, chroma] if luma_first else [chroma, y], axis=-1)
        shot.set_colour(pixels.round().astype(np.uint8), encoding)

    return condition


def jpeg(label):
    def condition(shot):
        data = cv2.imencode(".jpg", shot.frame.rgb[..., ::-1])[1].tobytes()
        shot.rgb = writer.compressed(shot.frame.stamp_ns, synthetic_messages.OPTICAL, label, data)

    return condition


LOSSY_COLOUR = {
    **{pattern: bayer(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    **{name: yuv(name, True) for name in ("yuyv", "yuv422_yuy2")},
    **{name: yuv(name, False) for name in ("uyvy", "yuv422")},
    **{f"jpeg {label!r}": jpeg(label) for label in ("rgb8; jpeg compressed bgr8", "jpg", "")},
}


@pytest.mark.parametrize("name", LOSSY_COLOUR)
def test_red_stays_red(frames, play, name):
    assert_clean(play(LOSSY_COLOUR[name])[1], frames, colour=3)


DEPTH_IN_COLOUR = matrix((0.05, 0.004, -0.002), zyx=(0.01, -0.02, 0.015))
WITH_DEPTH_FRAME = [*STATIC, (synthetic_messages.OPTICAL, "depth_optical", seven(DEPTH_IN_COLOUR))]


def unaligned(shot):
    """Depth from a wider camera 5 cm to the side, at the colour image's own size."""
    (width, height), k = size_of(shot), shot.frame.intrinsics
    wide = Pinhole(0.85 * k.fx, 0.85 * k.fy, k.cx + 3, k.cy - 2)
    fine_m = shot.frame.depth_m.repeat(2, axis=0).repeat(2, axis=1)
    rows, columns = np.nonzero(fine_m)
    pixels = np.stack([columns / 2 - 0.25, rows / 2 - 0.25, np.ones(len(rows))])
    points_m = np.linalg.inv(k.matrix) @ pixels * fine_m[rows, columns]
    points_m = DEPTH_IN_COLOUR[:3, :3].T @ (points_m - DEPTH_IN_COLOUR[:3, 3:])
    u, v, _ = np.round(wide.matrix @ points_m / points_m[2]).astype(int)
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    depth_m = np.full(height * width, 65.0)
    np.minimum.at(depth_m, (v * width + u)[inside], points_m[2, inside])
    shot.set_depth(millimetres(np.where(depth_m < 65, depth_m, 0).reshape(height, width)), "16UC1")
    shot.set_frame("depth_optical", ("depth", "depth_info"))
    shot.set_lens(wide, width, height, ["depth_info"])


def test_unaligned_depth_is_registered(frames, play):
    # The rest are cells on an edge, or that only one of the two cameras can see.
    assert_clean(play(unaligned, static=WITH_DEPTH_FRAME)[1], frames, within_m=0.03, share=0.93)


def test_unaligned_depth_taken_as_aligned_would_fail_that_test(frames, play):
    def mislabelled(shot):
        unaligned(shot)
        shot.set_frame(synthetic_messages.OPTICAL)
        shot.depth_info = None

    with pytest.raises(AssertionError):
        canvas = play(mislabelled, {"memory.check_geometry": False})[1]
        assert_clean(canvas, frames, within_m=0.03, share=0.6)


def test_aligned_depth_may_be_coarser_than_colour(frames, play):
    def condition(shot):
        shot.set_depth(millimetres(shot.frame.depth_m[::2, ::2]), "16UC1")
        shot.depth_info = None

    coarse = [
        Frame(
            each.rgb, each.depth_m[::2, ::2], each.intrinsics, each.fixed_from_camera, each.stamp_ns
        )
        for each in frames
    ]
    assert_clean(play(condition)[1], coarse)


DISTORTIONS = {
    "plumb_bob": [-0.22, 0.06, 0.002, -0.003, 0.01],
    "rational_polynomial": [0.3, -0.1, 0.001, 0.002, 0.02, 0.55, -0.05, 0.03],
    "equidistant": [0.02, -0.01, 0.005, 0.0],
}


def distorted(model, declared=True):
    def condition(shot):
        (width, height), k = size_of(shot), shot.frame.intrinsics.matrix
        if not maps:
            grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(float)
            library = cv2.fisheye if model == "equidistant" else cv2
            ideal = library.undistortPoints(grid.reshape(-1, 1, 2), k, coefficients, R=None, P=k)
            maps.append(ideal.reshape(height, width, 2).astype(np.float32))
        rgb = np.ascontiguousarray(shot.frame.rgb)
        shot.set_colour(cv2.remap(rgb, maps[0], None, cv2.INTER_LINEAR), "rgb8")
        depth_mm = cv2.remap(millimetres(shot.frame.depth_m), maps[0], None, cv2.INTER_NEAREST)
        shot.set_depth(depth_mm, "16UC1")
        for info in (shot.info, shot.depth_info) if declared else ():
            info.distortion_model, info.d = model, coefficients

    maps, coefficients = [], np.array(DISTORTIONS[model])
    return condition


@pytest.mark.parametrize("model", DISTORTIONS)
def test_rays_follow_the_distortion_model_and_depth_is_never_blended(frames, play, model):
    canvas = play(distorted(model))[1]

    assert_clean(canvas, frames, within_m=0.03, share=0.97, colour=3)
    for keyframe, frame in zip(canvas.keyframes[::-1], frames[::-1], strict=False):
        depths_m = keyframe.points_camera_m[..., 2]
        assert np.isin(depths_m[np.isfinite(depths_m)], frame.depth_m).all()
    undeclared = play(distorted(model, declared=False), {"memory.check_geometry": False})[1]
    with pytest.raises(AssertionError):
        assert_clean(undeclared, frames, 0.03, 0.9, colour=255)


def test_a_rectified_topic_uses_p_and_no_distortion(frames, play):
    def condition(shot):
        for info in (shot.info, shot.depth_info):
            info.k, info.d = (
                info.k * [1.2, 1, 1, 1, 1.2, 1, 1, 1, 1],
                np.array([-0.3, 0.1, 0, 0, 0]),
            )

    canvas = play(condition, rename=lambda topic: topic.replace("image_raw", "image_rect"))[1]

    assert_clean(canvas, frames)


def test_an_optical_frame_may_have_a_body_like_name(frames, play):
    static = [*STATIC, (synthetic_messages.OPTICAL, "rgb_camera_link", IDENTITY)]

    assert_clean(play(lambda shot: shot.set_frame("rgb_camera_link"), static=static)[1], frames)


def set_on_infos(**fields):
    def condition(shot):
        shot.info = dataclasses.replace(shot.info, **fields)
        shot.depth_info = dataclasses.replace(shot.depth_info, **fields)

    return condition


def scaled_depth(factor):
    return lambda shot: shot.set_depth(shot.frame.depth_m * np.float32(factor), "32FC1")


def depth_late(shot):
    shot.depth.header = writer.header(shot.frame.stamp_ns + 200_000_000, synthetic_messages.OPTICAL)


def simulator_defaults(shot):
    width, height = size_of(shot)
    shot.set_lens(Pinhole(277, 277, width / 4, height / 4), width, height)


def true_intrinsics(frames):
    return {"camera.intrinsics": list(dataclasses.astuple(frames[0].intrinsics))}


# The condition, what its refusal says, and settings that then give the clean canvas.
MENDABLE = {
    "float millimetres": (
        scaled_depth(1000),
        "reads .* m, outside.*camera.depth_scale",
        lambda _: {"camera.depth_scale": 0.001},
    ),
    "never pairs": (
        depth_late,
        r"stamped 0.200 s from.*Messages: \d+ on /camera/color/image_raw.*sync.max_gap_s",
        lambda _: {"sync.max_gap_s": 0.25},
    ),
    "NaN intrinsics": (
        set_on_infos(k=np.full(9, np.nan), p=np.full(12, np.nan)),
        f"{synthetic_messages.INFO} has no usable intrinsics.*camera.intrinsics",
        true_intrinsics,
    ),
    "a simulator's default intrinsics": (
        simulator_defaults,
        r"principal point at \((80, 60|135, 90)\).*camera.intrinsics",
        true_intrinsics,
    ),
    "no CameraInfo": (
        lambda shot: vars(shot).update(info=None, depth_info=None),
        "no CameraInfo topic beside.*camera.intrinsics",
        true_intrinsics,
    ),
    "unknown distortion": (
        set_on_infos(distortion_model="double_sphere", d=np.array([0.2, 0.5])),
        "'double_sphere'.*camera.lens=rectified",
        lambda _: {"camera.lens": "rectified"},
    ),
}


@pytest.mark.parametrize("name", MENDABLE)
def test_a_refusal_names_the_setting_that_gives_the_clean_canvas(frames, play, name):
    condition, refusal, remedy = MENDABLE[name]

    with pytest.raises(OneCanvasError, match=refusal):
        play(condition)

    assert_clean(play(condition, remedy(frames))[1], frames)


# The condition, and the setting that its correction names.
CORRECTED = {
    "body frame": (lambda shot: shot.set_frame("camera_link"), "camera.axes=body"),
    "depth five times too far": (scaled_depth(5), "camera.depth_scale=0.2"),
    "depth in centimetres": (scaled_depth(0.1), "camera.depth_scale=10"),
}


@pytest.mark.parametrize("name", CORRECTED)
def test_a_clear_mistake_is_corrected_once_as_its_setting_would(frames, play, caplog, name):
    condition, setting = CORRECTED[name]

    ingest, canvas = play(condition)

    assert_clean(canvas, frames, within_m=0.08, share=0.97, colour=3)
    assert caplog.text.count("is being corrected") == 1
    assert f"set {setting}." in str(ingest.geometry.corrected["camera"])
    assert_clean(play(condition, dict([setting.split("=")]))[1], frames)


def unaligned_without_calibration(shot):
    shot.set_frame("depth_optical", ["depth"])
    shot.depth_info = None


def oversized(shot):
    shot.rgb.width = shot.rgb.height = 60_000


def inverted_pose(shot):
    link = "odom", synthetic_messages.OPTICAL, seven(np.linalg.inv(shot.frame.fixed_from_camera))
    shot.tf = writer.transforms(shot.frame.stamp_ns, link)


REFUSED = {
    "no depth": (lambda shot: setattr(shot, "depth", None), {}, "no depth image topic"),
    "unknown colour": (lambda shot: setattr(shot.rgb, "encoding", "nv24"), {}, "'nv24'"),
    "depth preview": (
        lambda shot: shot.set_depth(shot.frame.rgb, "rgb8"),
        {},
        "not 16-bit or float",
    ),
    "empty depth": (scaled_depth(0), {}, "Under 1% of the depth"),
    "oversized": (oversized, {}, "60000x60000.*16,777,216 pixels"),
    "zero stamps": (
        lambda shot: setattr(shot.rgb, "header", writer.header(0, synthetic_messages.OPTICAL)),
        {},
        "zero stamp",
    ),
    "no odometry": (lambda shot: setattr(shot, "tf", None), {}, "No odom, map or world frame"),
    "no static TF": (lambda shot: None, {"static": []}, "is not in TF.*frames.static"),
    "unaligned with no transform": (
        lambda shot: shot.set_frame("depth_optical", ["depth"]),
        {},
        "not aligned.*'depth_optical' is not in TF.*align_depth.enable",
    ),
    "unaligned with only its own calibration": (
        lambda shot: (
            shot.set_frame("depth_optical", ["depth", "depth_info"]),
            setattr(shot, "info", None),
        ),
        {"static": WITH_DEPTH_FRAME},
        "not aligned",
    ),
    "unaligned with no calibration": (
        unaligned_without_calibration,
        {"static": WITH_DEPTH_FRAME},
        "no calibration of its own.*align_depth.enable",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_unusable_input_is_refused_with_its_cause(play, name):
    condition, options, refusal = REFUSED[name]

    with pytest.raises(OneCanvasError, match=refusal):
        play(condition, **options)


def test_inverted_poses_fail_the_geometry_check(play):
    with pytest.raises(OneCanvasError, match="published inverted") as refusal:
        play(inverted_pose, {"camera.axes": "optical"}, static=[])

    assert refusal.value.code is Code.BAD_GEOMETRY


def test_static_transforms_can_be_supplied(frames, play):
    settings = {
        "frames.static": [f"camera_link {synthetic_messages.OPTICAL} 0 0 0 -0.5 0.5 -0.5 0.5"]
    }

    assert_clean(play(lambda shot: None, settings, static=[])[1], frames)


def test_a_frame_without_tf_is_dropped_and_never_given_the_latest_pose(frames, play):
    lost = (len(frames) - 5, len(frames) - 1)

    ingest, canvas = play(lambda shot: shot.index in lost and setattr(shot, "tf", None))

    assert_clean(canvas, [each for index, each in enumerate(frames) if index not in lost])
    assert ingest.cameras["camera"].stats.drops == {"no_transform": 2}


def test_a_corrupt_image_costs_one_counted_frame(frames, play):
    def condition(shot):
        jpeg("jpeg")(shot)
        if shot.index == 20:
            shot.rgb.data = shot.rgb.data[: len(shot.rgb.data) // 2]

    ingest, canvas = play(condition)

    assert_clean(canvas, frames[:20] + frames[21:], colour=3)
    assert ingest.cameras["camera"].stats.drops == {"corrupt": 1}


def test_a_looping_bag_clears_memory_and_keeps_static_tf(frames, tmp_path, caplog):
    again = scenes.packets(frames[:5], static=[])
    looped = scenes.packets(frames) + [(len(frames) + at_s, each) for at_s, each in again]

    ingest, canvas = scenes.replayed(scenes.write(tmp_path / "bag", looped))

    assert_clean(canvas, frames[:5])
    assert ingest.rewinds == 1
    assert "ran back" in caplog.text


def test_two_cameras_feed_one_canvas(frames, tmp_path):
    def under(name, parity):
        def condition(shot):
            if shot.index % 2 != parity:
                shot.rgb = shot.depth = None

        return scenes.packets(frames, condition, rename=lambda each: each.replace("camera/", name))

    both = sorted(under("front/", 0) + under("rear/", 1), key=lambda each: each[0])
    bag = scenes.write(tmp_path / "bag", both)

    canvas = scenes.replayed(bag)[1]
    chosen = scenes.replayed(bag, {"cameras.back.namespace": "/rear"})[1]

    assert_clean(canvas, frames)
    assert [each.camera for each in canvas.keyframes[-2:]] == ["front", "rear"]
    assert_clean(chosen, frames[1::2])
    assert chosen.keyframes[0].camera == "back"


def test_a_range_limit_written_where_nothing_returned_is_no_surface(frames, play):
    def condition(shot):
        depth_m = np.where(shot.frame.depth_m > 0, shot.frame.depth_m, 20).astype(np.float32)
        depth_m[:8] = 20  # above the first row of tokens
        shot.set_depth(depth_m, "32FC1")

    assert_clean(play(condition)[1], frames)


def test_a_world_with_z_down_is_refused_for_every_origin(play):
    static = [*STATIC, ("ned", "odom", (0, 0, 0, 1, 0, 0, 0))]

    with pytest.raises(OneCanvasError, match=r"'ned' does not point up.* 180°, as 'base_link'"):
        play(lambda shot: None, {"frames.fixed": "ned"}, static=static)


def test_a_mistyped_fixed_frame_names_its_setting(play):
    with pytest.raises(OneCanvasError, match=r"frames\.fixed is 'odon'.*odom"):
        play(lambda shot: None, {"frames.fixed": "odon"})


def test_with_two_cameras_a_remedy_mends_only_the_one_at_fault(frames, tmp_path):
    def under(name, condition):
        return scenes.packets(frames, condition, rename=lambda each: each.replace("camera/", name))

    both = under("front/", lambda shot: None) + under("rear/", scaled_depth(4))
    bag = scenes.write(tmp_path / "bag", sorted(both, key=lambda each: each[0]))
    corrected = scenes.replayed(bag)[0].geometry.corrected
    assert list(corrected) == ["rear"]
    assert "cameras.rear.depth_scale=0.25" in corrected["rear"].remedy

    canvas = scenes.replayed(bag, {"cameras.rear.depth_scale": 0.25})[1]

    twice = [each for each in frames for _ in range(2)]
    np.testing.assert_allclose(canvas.points_m, scenes.direct_canvas(twice).points_m, atol=1e-4)
