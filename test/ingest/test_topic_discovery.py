"""The topics that common drivers really publish, side products and all."""

import numpy as np
import pytest
from topics import offer, plans

from onecanvas_ros import Config, OneCanvasError
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.doctor import trial_ingest
from onecanvas_ros.ingest.messages import TF
from onecanvas_ros.ingest.topic_discovery import plan_tf

# Preset: prefix; the colour, depth and calibration topics to choose; and the other topics.
DRIVERS = [
    (
        "realsense",
        "/camera/camera/",
        "color/image_raw aligned_depth_to_color/image_raw color/camera_info",
        "depth/image_rect_raw depth/camera_info aligned_depth_to_color/camera_info "
        "infra1/image_rect_raw infra1/camera_info aligned_depth_to_infra1/image_raw",
    ),
    (
        "realsense",
        "/camera/camera/",
        "color/image_raw depth/image_rect_raw color/camera_info",
        "depth/camera_info",
    ),
    (
        "zed",
        "/zed/zed_node/",
        "rgb/color/rect/image depth/depth_registered rgb/color/rect/camera_info",
        "depth/camera_info rgb/color/raw/image rgb/gray/rect/image left/color/rect/image",
    ),
    (
        "zed",
        "/zed/zed_node/",
        "rgb/image_rect_color depth/depth_registered rgb/camera_info",
        "depth/camera_info rgb/image_rect_gray rgb_raw/image_raw_color left/image_rect_color "
        "right/image_rect_color stereo/image_rect_color confidence/confidence_map",
    ),
    (
        "oakd",
        "/oak/",
        "rgb/image_raw stereo/image_raw rgb/camera_info",
        "stereo/camera_info rgb/image_rect left/image_raw right/image_raw",
    ),
    ("oakd", "/oak/", "right/image_raw stereo/image_raw right/camera_info", "stereo/camera_info"),
    ("gazebo", "/camera/", "image_raw depth/image_raw camera_info", "depth/camera_info"),
    ("turtlebot4", "/oakd/", "rgb/preview/image_raw rgb/preview/depth rgb/preview/camera_info", ""),
    (
        "orbbec",
        "/camera/",
        "color/image_raw depth/image_raw color/camera_info",
        "depth/camera_info ir/image_raw left_ir/image_raw",
    ),
    (
        "kinect",
        "/",
        "rgb/image_raw depth_to_rgb/image_raw rgb/camera_info",
        "depth/image_raw depth/camera_info depth_to_rgb/camera_info rgb_to_depth/image_raw "
        "ir/image_raw",
    ),
    ("gazebo", "/rgbd_camera/", "image depth_image camera_info", ""),
    ("gazebo", "/depth_camera/", "image depth_image camera_info", ""),
    ("isaac", "/", "rgb depth camera_info", "semantic_segmentation"),
]


@pytest.mark.parametrize(("preset", "prefix", "chosen", "others"), DRIVERS)
@pytest.mark.parametrize("named", [False, True], ids=["unaided", "preset"])
def test_each_drivers_topics_are_found(preset, prefix, chosen, others, named):
    types = offer(prefix, f"{chosen} {others}", transports=True)

    (plan,) = plans(types, {"camera.preset": preset if named else "auto"})

    assert [plan.rgb, plan.depth, plan.camera_info] == [prefix + each for each in chosen.split()]


def test_a_preset_picks_its_own_camera_from_two():
    types = offer("/oak/", DRIVERS[4][2]) | offer("/camera/camera/", DRIVERS[0][2])

    assert [each.name for each in plans(types)] == ["camera_camera", "oak"]
    assert [each.name for each in plans(types, {"camera.preset": "oakd"})] == ["oak"]


def test_compressed_transport_takes_each_streams_own_codec():
    types = offer("/", "rgb depth camera_info", transports=True)

    (plan,) = plans(types, {"camera.transport": "compressed"})

    assert (plan.rgb, plan.depth) == ("/rgb/compressed", "/depth/compressedDepth")


def test_a_recordings_encodings_decide_where_names_do_not():
    (plan,) = plans(
        offer("/eye/", "a b camera_info"), encodings={"/eye/a": "16UC1", "/eye/b": "rgb8"}
    )

    assert (plan.rgb, plan.depth) == ("/eye/b", "/eye/a")


def test_live_encodings_are_learnt_from_one_message_of_each_stream():
    types = offer("/oak/", "right/image_raw right/camera_info tof/image_raw tof/camera_info", True)
    ingest = trial_ingest(Config())
    ingest.discover(types, {}, live=True)
    assert ingest.probes == ["/oak/right/image_raw", "/oak/tof/image_raw"]

    for topic, encoding in zip([*ingest.probes], ("mono8", "16UC1"), strict=True):
        ingest.feed(writer.pack(topic, writer.image(1, "eye", np.ones((4, 4)), encoding)), 0)
    ingest.discover(types, {}, live=True)

    assert [(each.rgb, each.depth) for each in ingest.plans] == [
        ("/oak/right/image_raw", "/oak/tof/image_raw")
    ]
    assert not ingest.probes


def test_a_node_keeps_to_its_robots_namespace():
    types = offer("/r1/", "rgb depth camera_info") | offer("/r2/", "rgb depth camera_info")
    types |= {"/tf": TF, "/r1/tf": TF, "/r2/tf_static": TF}

    chosen = plans(types, scope="/r2/")

    assert [each.rgb for each in chosen] == ["/r2/rgb"]
    assert plan_tf(Config(), types, chosen) == "/r2/tf"
    with pytest.raises(OneCanvasError, match=r"several robots.*/r1, /r2.*camera\.namespace"):
        plans(types)
    assert [each.rgb for each in plans(types, {"frames.tf_topic": "/r1/tf"})] == ["/r1/rgb"]
    assert len(plans(types, {"frames.tf_topic": "/tf"})) == 2


def test_a_depth_only_camera_is_not_paired_with_another_cameras_colour():
    types = offer("/front/", "rgb depth camera_info") | offer("/cliff/", "depth camera_info")

    assert [(each.rgb, each.depth) for each in plans(types)] == [("/front/rgb", "/front/depth")]


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        ("one/image two/image depth", {}, "/one/image, /two/image. Name one in camera.rgb"),
        ("rgb camera_info", {"depth.fallback": False}, "no depth image topic.*Image topics: /rgb"),
        ("rgb depth", {"camera.rgb": "/colour"}, "Nothing is published on /colour.*/depth, /rgb"),
        ("rgb depth", {"camera.preset": "zed"}, "zed's rgb/color/rect/image"),
        ("rgb depth", {"camera.transport": "compressed"}, "/rgb/compressed is not published"),
    ],
)
def test_without_one_sensible_choice_the_candidates_are_listed(names, settings, message):
    with pytest.raises(OneCanvasError, match=message):
        plans(offer("/", names), settings)
