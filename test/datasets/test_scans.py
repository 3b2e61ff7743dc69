import math
import shutil

import numpy as np
import pyarrow.parquet
import pytest
import scans
from PIL import Image
from scipy.spatial.transform import Rotation
from support import assert_within

from onecanvas_ros import OneCanvasError, Origin
from onecanvas_ros.datasets.benchmarks import read_spbench, read_sqa3d, read_vsi, scene_origin
from onecanvas_ros.datasets.scenes import read_scene
from onecanvas_ros.memory.canvas.placement import offsets_from


def spots_m(frame):
    """Where the frame puts its red, green and blue spots in the world."""
    found, camera = [], frame.intrinsics
    for channel in range(3):
        rows, columns = np.nonzero(frame.rgb[..., channel] > 157)
        u, v = columns.mean() + 0.5, rows.mean() + 0.5
        zoom = len(frame.depth_m) / len(frame.rgb)
        z = frame.depth_m[int(v * zoom), int(u * zoom)]
        point = (u - camera.cx) / camera.fx * z, (v - camera.cy) / camera.fy * z, z, 1
        found.append((frame.fixed_from_camera @ point)[:3])
    return found


@pytest.mark.parametrize("size", ["320x240", "640x480", "native"])
@pytest.mark.parametrize(
    ("dataset", "name"),
    [("scannet", "scene0001_00"), ("scannetpp", "0a1b2c3d4e"), ("arkitscenes", "41000001")],
)
def test_each_reader_gives_back_known_world_points(tmp_path, dataset, name, size):
    getattr(scans, f"write_{dataset}")(tmp_path)

    frames = read_scene(tmp_path, dataset, name, size=size)

    assert_within([each.fixed_from_camera[0, 3] for each in frames], [0, 0.01, 0.02], 1e-6)
    assert size == "native" or "{1}x{0}".format(*frames[0].rgb.shape) == size
    for frame in frames:
        assert_within(spots_m(frame), scans.SPOTS_M, 0.005)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_tablet_held_sideways_gives_upright_frames_of_the_same_points(tmp_path, quarters):
    scans.write_arkitscenes(tmp_path, frames=1, roll_rad=quarters * math.pi / 2 + 0.2)

    (frame,) = read_scene(tmp_path / "arkitscenes", "arkitscenes", "41000001")

    assert frame.fixed_from_camera[2, 1] < -0.95  # down the image is down in the world
    assert frame.rgb.shape[:2] == ((320, 240) if quarters % 2 else (240, 320))
    assert_within(spots_m(frame), scans.SPOTS_M, 0.005)


def test_frames_are_chosen_evenly_by_number_among_those_with_a_pose(tmp_path):
    scans.write_scannet(tmp_path, frames=13, lost=(0, 5))

    def numbers(**choice):
        frames = read_scene(tmp_path, "scannet", "scene0001_00", **choice)
        return [round(100 * each.fixed_from_camera[0, 3]) for each in frames]

    # Of 1-4 and 6-12, places 0, 3.3, 6.7 and 10.
    assert numbers(count=4) == [1, 4, 8, 12]
    assert numbers(images=["2.jpg", "11.jpg"]) == [2, 11]


def test_scannetpp_is_point_sampled_to_640x480_and_filtered_from_there(tmp_path):
    path = scans.write_scannetpp(tmp_path, frames=1) / "rgb" / "frame_000000.jpg"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(1440, 1920, 3), dtype="u1")).save(
        path
    )
    middles = np.array(Image.open(path))[1::3, 1::3]

    large, small = (
        read_scene(tmp_path, "scannetpp", "0a1b2c3d4e", size=each)[0].rgb
        for each in ("640x480", "320x240")
    )

    np.testing.assert_array_equal(large, middles)
    np.testing.assert_array_equal(small, Image.fromarray(middles).resize((320, 240), Image.LANCZOS))


def test_arkitscenes_takes_the_nearest_of_256_images_whether_or_not_they_were_thinned(tmp_path):
    folder = scans.write_arkitscenes(tmp_path) / "vga_wide"
    shutil.rmtree(folder)
    folder.mkdir()
    # Of 766 images, 10 ms apart, every third is kept. Depth is at numbers 50, 150 and 250.
    paths = [folder / f"41000001_{998 + number / 100:.3f}.png" for number in range(766)]
    for number, path in enumerate(paths):
        Image.new("L", (4, 3), number % 256).save(path)

    def numbers():
        frames = read_scene(tmp_path, "arkitscenes", "41000001", size="native")
        return [each.rgb[0, 0, 0] for each in frames]

    assert numbers() == [51, 150, 249]
    for path in set(paths) - set(paths[::3]):
        path.unlink()
    assert numbers() == [51, 150, 249]


@pytest.mark.parametrize("name", ["depth", "color/1.jpg", "scene0001_00.txt", "."])
def test_a_missing_file_is_named_with_where_to_get_it(tmp_path, name):
    path = scans.write_scannet(tmp_path) / name
    shutil.rmtree(path) if path.is_dir() else path.unlink()

    with pytest.raises(OneCanvasError, match=r"is missing.*github.com/ScanNet") as refusal:
        read_scene(tmp_path, "scannet", "scene0001_00")

    assert str(path) in refusal.value.cause


@pytest.mark.parametrize(
    "name",
    ["color/1.jpg", "depth/1.png", "pose/1.txt", "scene0001_00.txt", "scene0001_00_vh_clean_2.ply"],
)
def test_a_file_cut_short_is_named(tmp_path, name):
    path = scans.write_scannet(tmp_path) / name
    path.write_bytes(path.read_bytes()[: -40 if name.endswith("ply") else 100])
    scans.write_sqa3d(tmp_path, [("scene0001_00", "What?", "sofa", (0, 0, 0), 0)])

    with pytest.raises(OneCanvasError, match=f"{path} is damaged"):
        read_scene(tmp_path, "scannet", "scene0001_00")
        scene_origin(tmp_path, read_sqa3d(tmp_path)[0])


@pytest.mark.parametrize("turn_rad", [0.0, 0.7, -2.1, 3.9])
def test_the_agent_of_sqa3d_stands_off_the_mesh_centre_and_faces_its_negative_x(tmp_path, turn_rad):
    scans.write_scannet(tmp_path, frames=1)
    row = "scene0001_00", "is it on my left?", "yes", (0.7, -1.1, 0), turn_rad
    scans.write_sqa3d(tmp_path, [row, (*row[:2], "no", (0, 0, 0), 0)], "train")
    # Facing -x with z up, the right hand points along +y.
    ahead_and_right_m = Rotation.from_euler("z", turn_rad).apply([[-2, 0, 0], [0, 3, 0]])

    question = read_sqa3d(tmp_path, "train")[0]
    offsets_m = offsets_from(scene_origin(tmp_path, question), ahead_and_right_m + (2.7, -0.6, 1.3))  # noqa: RUF005

    assert_within(offsets_m, [[0, 0, 2], [3, 0, 0]], 1e-6)
    assert (question.text, question.type) == ("I am by the door. is it on my left?", "Is")
    assert question.answers == ("yes",)


def test_spbench_is_read_from_parquet_whose_splits_share_ids(tmp_path):
    row = {"id": 1, "dataset": "scannet", "scene_name": "scene0001_00", "question": "Which?"}
    row |= {"question_type": "object_rel_distance", "ground_truth": "B"}
    for split, images, options in (
        ("SI", ["0.jpg"], ["A. x", "B. y"]),
        ("MV", ["0.jpg", "2.jpg"], None),
    ):
        table = pyarrow.Table.from_pylist([{**row, "images": images, "options": options}])
        pyarrow.parquet.write_table(table, tmp_path / f"SPBench-{split}.parquet")

    single, multiple = read_spbench(tmp_path)

    assert (single.id, single.text, single.origin) == (
        "SI-1",
        "Which?\nA. x\nB. y",
        Origin.camera(),
    )
    assert (multiple.id, multiple.text, multiple.origin) == ("MV-1", "Which?", Origin.centroid())


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (read_sqa3d, "v1_balanced_questions_test_scannetv2.json .*SilongYong/SQA3D"),
        (read_vsi, "test.jsonl .*nyu-visionx/VSI-Bench"),
        (read_spbench, "SPBench-SI.parquet .*hongxingli/SPBench"),
    ],
)
def test_missing_questions_are_named_with_where_to_get_them(tmp_path, read, message):
    with pytest.raises(OneCanvasError, match=message):
        read(tmp_path)
