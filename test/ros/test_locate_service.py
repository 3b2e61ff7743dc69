"""Locating, the display, the client and the chat, with the real node over DDS."""

import io
import math
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
import scenes
from ruamel.yaml import YAML
from support import ROOT, assert_within, failure, tiny_config

pytest.importorskip("rclpy", reason="needs ROS 2: run 'make setup'")
pytest.importorskip("embreex", reason="the simulator needs embreex")

from box_worlds import CRATE
from geometry_msgs.msg import Point, PointStamped
from one_crate import DEPTH_M, LENS, POSE, RGB, TIMED, parked, save_detector
from onecanvas_ros.msg import Answer, LocateResult
from onecanvas_ros.srv import Locate
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionServer
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image, PointCloud2
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

from onecanvas_ros import Client, Frame
from onecanvas_ros.core.errors import Code
from onecanvas_ros.core.records import MARK
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros

pytestmark = pytest.mark.ros

LEFT = "What is on my left?"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locating") / "detector"
    settings = {"locate.model": str(folder), "locate.min_side_px": 64, "query.max_new_tokens": 12}
    settings["depth.fallback"] = False
    with (
        private_ros(),
        (folder.parent / "log").open("w") as log,
        NodeHarness(tiny_config(settings).settings(), log=log) as rig,
        Client() as rig.client,
    ):
        rig.log = folder.parent / "log"
        rig.wait_for_state("active")  # though there is no detector yet
        rig.advertise({packet.topic: packet.msgtype for _, packet in TIMED})
        rig.before_frames = failure(rig.client.locate, "backpack")
        show(rig)
        rig.without_detector = failure(rig.client.locate, "backpack")
        save_detector(folder)
        yield rig


def show(rig, stamp_ns=scenes.START_NS):
    rig.play(scenes.packets([Frame(RGB, DEPTH_M, LENS, POSE, stamp_ns)]), rate=20)
    rig.wait_until(lambda: not failure(rig.client.ask, LEFT), "a frame", 20)


def heard(rig, kind, topic):
    messages, topic = [], f"/onecanvas/{topic}"
    subscription = rig.node.create_subscription(kind, topic, messages.append, 100)
    rig.wait_for_match(lambda: rig.node.count_publishers(topic), topic)
    return messages, subscription


def xyz(point):
    return np.array([point.x, point.y, point.z])


def test_the_service_gives_the_object_and_a_goal_that_faces_it(rig):
    (found,) = rig.client.locate("backpack, bed")

    assert_within([*xyz(found.position), *xyz(found.size)], [2.25, 0.6, 0.3, 0.5, 0.8, 0.6], 0.12)
    assert_within(
        [found.distance, found.bearing], [math.hypot(2.15, 0.6), math.atan2(0.6, 2.15)], 0.08
    )
    assert (found.label, found.last_seen.sec) == ("backpack", scenes.START_NS // 10**9)
    assert found.has_goal and found.goal.header.frame_id == found.mark.header.frame_id == "odom"
    at, turn = xyz(found.goal.pose.position), found.goal.pose.orientation
    assert CRATE.distance_m(at) > 0.45
    assert_within(2 * math.atan2(turn.z, turn.w), math.atan2(0.6 - at[1], 2.25 - at[0]), 0.08)


def test_failures_have_their_codes_and_the_detector_is_tried_again(rig):
    assert rig.before_frames.code == Code.NO_FRAMES
    assert "is not a folder" in str(rig.without_detector)
    unknown = failure(rig.client.locate, "sofa")
    assert unknown.code == Code.INVALID_QUERY and str(unknown).endswith("one of: backpack, bed.")
    assert failure(rig.client.ask, "What is this?", [(30, 0, 0)]).code == Code.INVALID_QUERY
    with Client("/nobody", wait_s=0.1) as stranger:
        assert "No node answers as /nobody" in str(failure(stranger.ask, LEFT))
    assert "Cannot make a client" in str(failure(Client, "no such name"))


def test_each_request_of_a_burst_gets_one_reply(rig):
    client = rig.service(Locate, "locate")

    replies = [client.call_async(Locate.Request(text=text)) for text in ["backpack", ""] * 30]

    codes = [rig.result(each).error_code for each in replies]
    assert set(codes[1::2]) == {Code.INVALID_QUERY} and codes[0] == Code.NONE
    assert set(codes[::2]) <= {Code.NONE, Code.BUSY}


def test_the_action_takes_its_own_options_and_every_result_is_published_and_logged(rig):
    (results, _), shares, cancel = heard(rig, LocateResult, "located"), [], threading.Event()
    cancel.set()

    (wide,) = rig.client.locate(
        "backpack", robot_radius_m=1.9, on_progress=lambda *e: shares.append(e)
    )
    strict = rig.client.search("backpack", min_confidence=0.999)
    forged = rig.caller(Locate, "locate")(text="bed\n[INFO] x", id="a\nb", min_confidence=7.0)

    assert not (wide.has_goal or strict.objects) and 0 < strict.seen_share < 0.5
    assert forged.error_code == Code.INVALID_QUERY
    rig.wait_until(lambda: len(results) == 3, "the results")
    assert [each.id for each in results[1:]] == [strict.id, "a\nb"]
    *_, good, bad = (each for each in rig.log.read_text().splitlines() if "locate id=" in each)
    assert re.search(rf"id='{strict.id}' method=measured outcome=OK time=\d", good)
    assert r"id='a\nb'" in bad and r"asked='bed\n[INFO] x'" in bad and "INVALID_QUERY" in bad
    assert failure(lambda: rig.client.locate("bed", cancel=cancel)).code == Code.CANCELED


def test_settings_change_while_it_runs(rig):
    setter = rig.caller(SetParameters, "set_parameters")

    def assign(name, value):
        return setter(parameters=[Parameter(name, value=value).to_parameter_msg()]).results[0]

    assert assign("locate.min_score", 0.999).successful and not rig.client.locate("backpack")
    assert "less than 1" in assign("locate.min_score", 2.0).reason
    assert assign("locate.min_score", 0.0).successful and rig.client.locate("backpack")
    assert assign("query.timeout_s", 1e-6).successful
    assert failure(rig.client.ask, LEFT).code == Code.TIMEOUT
    assert assign("query.timeout_s", 120).successful and rig.client.ask(LEFT).canvas_tokens > 20
    assert assign("memory.max_tokens", 20).successful and rig.client.ask(LEFT).canvas_tokens <= 20
    assert assign("memory.max_tokens", 0).successful
    assert "Did you mean 'locate.min_score'" in assign("locate.minscore", 0.5).reason
    assert "is read at configure" in assign("locate.model", "other").reason

    assert assign("cameras.camera.max_depth_m", 3.0).successful
    assert "1 are set aside" in rig.client.status()["problems"][0]["cause"]
    assert assign("cameras.camera.max_depth_m", 50.0).successful
    rig.pause(0.6)
    rig.wait_for_subscriptions({packet.topic for _, packet in TIMED})
    show(rig)
    assert rig.client.status()["ready"]


def test_an_agent_is_served_from_the_running_node(rig):
    mcp, anyio = pytest.importorskip("mcp"), pytest.importorskip("anyio")
    from onecanvas_ros.agent.live_robot import LiveRobot
    from onecanvas_ros.agent.server import make_server

    async def talk(robot, *calls):
        async with mcp.Client(make_server(robot)) as client:
            return [(await client.call_tool(*each)).structured_content for each in calls]

    rig.play(scenes.packets(parked((2, (CRATE,)), (2, ()))), rate=20)
    rig.wait_until(rig.client.changes, "the change", 20)
    robot = LiveRobot("/onecanvas", [])
    calls = ("locate", {"text": "backpack"}), ("changes", {}), ("ask", {"question": LEFT})
    found, changed, asked, looked, status = anyio.run(
        talk, robot, *calls, ("look", {}), ("status", {})
    )
    robot.close()

    (gone,), (went,) = found["gone"], changed["changes"]
    assert_within([gone["position"][:2], went["position"][:2]], [(2.25, 0.6)] * 2, 0.12)
    assert (went["change"], went["label"], went["noticed"] - gone["last_seen"]) == (
        "went",
        "backpack",
        1,
    )
    assert asked["answer"] == rig.client.ask(LEFT).text
    assert_within(looked["origin"]["position"], status["robot"]["position"], 1e-9)
    rig.caller(Trigger, "clear")()
    show(rig)


def test_the_client_streams_and_can_be_interrupted(rig):
    texts, (answers, _) = [], heard(rig, Answer, "answers")
    answer = rig.client.ask(LEFT, on_text=texts.append)

    def interrupt(text):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rig.client.ask(LEFT, on_text=interrupt, max_new_tokens=4096)

    assert texts[-1] == answer.text and len(set(texts)) > 2
    rig.wait_until(lambda: len(answers) == 2, "both answers")
    assert answers[1].generated_tokens < 4096
    assert rig.client.ask(LEFT).text == answer.text


def test_the_chat_points_at_located_things_and_clicks(rig, run, monkeypatch):
    from onecanvas_ros.ros.tools.chat import Chat

    answers, _ = heard(rig, Answer, "answers")
    clicks = rig.node.create_publisher(PointStamped, "/clicked_point", 10)
    rig.wait_for_match(clicks.get_subscription_count, "the client")
    click = PointStamped(point=Point(x=3.4, y=-1.0, z=1.0))
    click.header.frame_id, click.header.stamp.sec = "base_link", 5
    chat = Chat(rig.client)
    chat.hear("/locate backpack")
    clicks.publish(click)
    chat.hear("How far is this from @1?")
    chat.hear("How far is this?")
    rig.wait_until(lambda: len(answers) == 2, "the answers")
    assert [(each.question, each.error_code) for each in answers] == [
        (f"How far is {MARK} from {MARK}?", 0),
        ("How far is this?", 0),
    ]

    monkeypatch.setattr(sys, "stdin", io.StringIO(f"/locate backpack\nIs @2 red?\n{LEFT}\n"))
    status, out, errors = run("chat")

    assert status == 1 and "There is no @2" in errors
    assert re.search(r"@1 backpack \(99%\): 2\.\d\d m away, 1\d degrees left", out)
    assert out.rstrip("\n").split("\n")[-1].isprintable() and "cut at the token limit" in out


def test_the_nav2_example_sends_the_goal(rig):
    actions = pytest.importorskip("nav2_msgs.action", reason="needs nav2_msgs")
    page = (ROOT / "docs" / "locating.md").read_text()
    example = re.search(r"```python\n(from nav2_msgs.*?)```", page, re.DOTALL)[1]
    goals = []

    def arrive(goal):
        goals.append(goal.request.pose)
        goal.succeed()
        return actions.NavigateToPose.Result()

    server = ActionServer(rig.node, actions.NavigateToPose, "navigate_to_pose", arrive)
    with subprocess.Popen([sys.executable, "-c", example], stdout=subprocess.PIPE) as process:
        rig.wait_until(lambda: process.poll() is not None, "the example")
        assert (process.returncode, process.stdout.read()) == (0, b"Arrived.\n")
    server.destroy()
    assert goals == [rig.client.locate("backpack")[0].goal]


def test_objects_are_published_as_vision_msgs(rig):
    vision = pytest.importorskip("vision_msgs.msg", reason="needs vision_msgs")
    arrays, _ = heard(rig, vision.Detection3DArray, "detections")

    (found,) = rig.client.locate("backpack")

    rig.wait_until(lambda: arrays, "detections")
    (detection,) = arrays[-1].detections
    assert (detection.bbox.center.position, detection.bbox.size) == (found.position, found.size)
    assert (detection.results[0].hypothesis.class_id, arrays[-1].header.frame_id) == (
        "backpack",
        "odom",
    )


def test_the_display_draws_for_subscribers_only_and_forgets_with_the_memory(rig):
    from onecanvas_ros.ros.rviz import LATCHED

    rig.client.locate("backpack")
    answer = rig.client.ask("Left\x1b[2J?")
    latched = []
    rig.node.create_subscription(Image, "/onecanvas/panorama", latched.append, LATCHED)
    rig.wait_until(lambda: latched, "the panorama")
    (clouds, _), (arrays, _) = heard(rig, PointCloud2, "canvas"), heard(rig, MarkerArray, "markers")
    rig.wait_until(lambda: clouds and arrays, "the canvas and the markers")
    assert len(latched) == 1  # none was drawn before, and none again without a change

    rows = np.frombuffer(clouds[0].data, "<f4").reshape(-1, 4)
    packed = rows[:, 3].view("<u4")
    on_crate = np.array([CRATE.distance_m(each) < 0.01 and each[2] > 0.01 for each in rows])
    assert len(rows) == answer.canvas_tokens and clouds[0].header.frame_id == "odom"
    assert np.median(packed[on_crate] >> 16 & 255) > 2 * np.median(packed[on_crate] & 255)  # red
    pixels = np.frombuffer(latched[0].data, "u1").reshape(latched[0].height, -1, 3).astype(int)
    red_columns = (pixels[..., 0] > pixels[..., 2] + 100).nonzero()[1]
    assert_within(180 - 360 * red_columns.mean() / latched[0].width, 16, 5)
    first, *others = arrays[0].markers
    named = {each.ns: each for each in others}
    assert first.action == Marker.DELETEALL
    assert set(named) == {
        "keyframes on the canvas",
        "origin",
        "seam",
        "objects",
        "labels",
        "goals",
        "answer",
    }
    assert named["answer"].text.startswith("Q: Left [2J?\nA:")
    assert 0 < named["answer"].scale.x <= named["answer"].scale.z  # the width of a space
    assert named["origin"].pose == named["seam"].pose == answer.origin
    assert_within(xyz(named["keyframes on the canvas"].points[0]), POSE[:3, 3], 1e-6)
    assert_within(
        np.ptp([xyz(each) for each in named["objects"].points], axis=0), (0.5, 0.8, 0.6), 0.12
    )

    rig.caller(Trigger, "clear")()
    rig.wait_until(lambda: len(arrays[-1].markers) == 1 and not clouds[-1].width, "emptiness")
    show(rig, scenes.START_NS + 10**9)


def test_the_rviz_configuration_names_the_nodes_topics(rig):
    manager = YAML(typ="safe").load(ROOT / "config" / "onecanvas.rviz")["Visualization Manager"]
    offered = dict(rig.node.get_topic_names_and_types())

    shown = {
        each["Topic"]["Value"]: each["Class"] for each in manager["Displays"] if "Topic" in each
    }

    assert len(shown) == 3
    for topic, plugin in shown.items():
        assert offered[f"/{topic}"][0].split("/")[-1] == plugin.split("/")[-1]
