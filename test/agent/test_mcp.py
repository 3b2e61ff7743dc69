"""The MCP server over a recording: with the SDK's client, and with bare JSON-RPC on stdio."""

import base64
import json
import subprocess
import sys
import threading

import psutil
import pytest
import scenes
from support import assert_within

pytest.importorskip("mcp", reason="needs the mcp extra")
pytest.importorskip("embreex", reason="the simulator needs embreex")

import anyio
import mcp
from box_worlds import CRATE
from one_crate import parked, save_detector

from onecanvas_ros import Config
from onecanvas_ros.agent.robots import RecordedRobot
from onecanvas_ros.agent.server import make_server
from onecanvas_ros.core.errors import CanceledError


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    timed = scenes.packets(parked((3, ()), (3, (CRATE,))))
    return scenes.write(tmp_path_factory.mktemp("mcp") / "bag", timed)


def session(robot, talk):
    async def main():
        async with mcp.Client(make_server(robot)) as client:
            return await talk(client)

    return anyio.run(main)


def test_each_tool_gives_its_structured_result_and_pictures(bag, tmp_path, parser_model, caplog):
    save_detector(tmp_path)
    locate = {"model": str(tmp_path), "min_side_px": 64}
    config = Config(model={"name": "none"}, locate=locate, query={"parser": parser_model})
    calls = [
        ("locate", {"text": "backpacks, bed"}),
        ("ask", {"question": "How far is the backpack?"}),
        ("changes", {}),
        ("look", {}),
        ("status", {}),
        ("locate", {"text": "backpack", "robot_radius": 1.9}),
        ("ask", {"question": "Sing\na song."}),
    ]

    async def talk(client):
        return [await client.call_tool(*each) for each in calls]

    with caplog.at_level("INFO", "onecanvas_ros"):
        found, asked, changed, looked, status, wide, refused = session(
            RecordedRobot(bag, config, None), talk
        )

    (thing,) = found.structured_content["objects"]
    assert found.structured_content["not_found"] == ["bed"]
    assert 0.45 < CRATE.distance_m(thing["goal"]["position"]) < 1.5
    assert found.content[-1].data == thing["crop"] and thing["crop"] not in found.content[0].text
    assert_within(asked.structured_content["value"], 2, 0.1)
    assert asked.structured_content["evidence"][0]["position"] == thing["position"]
    assert [each["label"] for each in changed.structured_content["changes"]] == ["backpack"]
    assert all(base64.b64decode(each.data)[:2] == b"\xff\xd8" for each in looked.content[2::2])
    assert (status.structured_content["ready"], status.structured_content["frames"]) == (True, 1)
    assert wide.structured_content["objects"][0]["goal"] is None
    assert refused.is_error and refused.content[0].text.startswith("NOT_MEASURABLE: ")
    lines = [each.message for each in caplog.records if " outcome=" in each.message]
    assert len(lines) == 5 and "outcome=NOT_MEASURABLE" in lines[-1] and "\n" not in lines[-1]


def test_a_call_reports_progress_and_stops_when_it_is_canceled():
    stopped = threading.Event()

    class Endless:
        def locate(self, text, options, call):
            with pytest.raises(CanceledError):
                while True:
                    call.searched(0.5)
                    call.canceled.wait(0.01)
            stopped.set()

    async def talk(client):
        heard = []
        with anyio.move_on_after(20) as scope:

            async def hear(progress, total, message):
                heard.append(progress)
                if len(heard) == 2:
                    scope.cancel()

            await client.call_tool("locate", {"text": "cup"}, progress_callback=hear)
        return heard, await anyio.to_thread.run_sync(stopped.wait, 20)

    (first, second), has_stopped = session(Endless(), talk)

    assert 45 == first < second and has_stopped


def test_a_bare_client_is_served_on_stdio_alone(bag):
    command = [sys.executable, "-m", "onecanvas_ros", "mcp", str(bag), "--model", "none"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def send(method, number=None, **params):
            message = {"jsonrpc": "2.0", "method": method, "params": params}
            print(
                json.dumps(message | ({"id": number} if number else {})),
                file=server.stdin,
                flush=True,
            )
            return number and json.loads(server.stdout.readline())["result"]

        client = {"name": "bare", "version": "0"}
        hello = send(
            "initialize", 1, protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        send("notifications/initialized")
        tools = send("tools/list", 2)["tools"]
        looked = send("tools/call", 3, name="look", arguments={})
        empty = send("tools/call", 4, name="locate", arguments={"text": " "})
        misspelt = send("tools/call", 5, name="locate", arguments={"text": "cup", "radius": 1})
        huge = send("tools/call", 6, name="locate", arguments={"text": "cup", "robot_radius": 9})
        sockets = psutil.Process(server.pid).net_connections("inet")
        server.stdin.close()

        assert (server.wait(20), server.stdout.read(), sockets) == (0, "", [])
    assert hello["protocolVersion"] == "2025-06-18"
    assert [each["name"] for each in tools] == ["ask", "locate", "changes", "look", "status"]
    assert all(
        e["annotations"]["readOnlyHint"] and e["outputSchema"]["type"] == "object" for e in tools
    )
    assert looked["structuredContent"]["frames"] == 1
    assert "no argument 'radius'" in misspelt["content"][0]["text"]
    assert huge["content"][0]["text"].startswith("INVALID_QUERY: robot_radius is unusable.")
    assert empty["isError"] and "separated by commas" in empty["content"][0]["text"]
