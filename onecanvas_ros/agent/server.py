"""The tools. Their docstrings and argument descriptions are all that an agent reads."""

import base64
import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Annotated, Any, Literal

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ImageContent, TextContent, ToolAnnotations
from pydantic import Field, ValidationError

from onecanvas_ros.agent import results
from onecanvas_ros.agent.robots import Call, Robot
from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import InvalidQueryError, OneCanvasError, as_user_error
from onecanvas_ros.objects import formatting
from onecanvas_ros.objects.findings import Options
from onecanvas_ros.objects.label_parser import name_forms, read_names

_INSTRUCTIONS = """\
These tools tell what a robot has seen around it. None moves it or changes anything.
Positions are metres in the robot's fixed frame, z up. Angles are radians, positive to the left.
The robot knows only where it has looked: "not found" means not among what it has seen, and
seen_share says how much that is. An error gives its cause and its remedy; do not guess instead."""
_READS = ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
_PICTURES = 8  # of one result; the structured content has every crop
_REPORT_EVERY_S = 0.25
_Content = tuple[dict[str, Any], list[tuple[str, str]]]  # and captions with JPEGs in base64


class _Server(MCPServer):
    """The SDK would ignore a misspelt argument, and so answer another question than was meant."""

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        given = {key: value for key, value in arguments.items() if value is not None}
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := given.keys() - known.keys()):
                cause = f"{name} has no argument {min(unknown)[:60]!r}."
                return _refusal(
                    InvalidQueryError(cause, f"It takes: {', '.join(known) or 'none'}.")
                )
        try:
            return await super().call_tool(name, given, context)
        except ToolError as error:
            if not isinstance(error.__cause__, ValidationError) or type(error) is not ToolError:
                raise
            first = error.__cause__.errors()[0]
            return _refusal(
                InvalidQueryError(f"{first['loc'][0]} is unusable.", f"{first['msg']}.")
            )


def _refusal(error: OneCanvasError) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=f"{error.code.name}: {error}")], is_error=True)


def make_server(robot: Robot) -> MCPServer:
    release = "0"
    with suppress(PackageNotFoundError):
        release = version("onecanvas_ros")
    server = _Server("onecanvas", version=release, instructions=_INSTRUCTIONS, log_level="WARNING")
    tool = server.tool(annotations=_READS)

    @tool
    async def ask(
        question: Annotated[str, Field(description="One short question, in English.")],
        context: Context,
        method: Annotated[
            Literal["canvas", "measured", "auto"],
            Field(
                description="canvas asks the robot's vision-language model, or measures if it has "
                "none. measured uses depth and a detector, gives evidence, and refuses what it "
                "cannot measure. auto measures where it is sure, and else asks the model."
            ),
        ] = "canvas",
    ) -> Annotated[CallToolResult, results.Asked]:
        """Answer a spatial question from where the robot stands: a distance, direction, size or
        count, which thing is nearest, what is on one side, or whether there is a thing.

        Examples: "How far is the sofa, in meters?", "What is on my left?", "How many chairs are
        there?", "Where did you last see the mug?". For coordinates or a place to stand, use locate.
        A distance is to the thing's nearest point. Without a GPU, a measured question that names
        no thing may take minutes; look and then locate is quicker.
        """

        def work(call: Call) -> _Content:
            answer = formatting.answer_json(robot.ask(question, method, call))
            return answer, _crops(answer["evidence"])

        return await _run(work, context)

    @tool
    async def locate(
        text: Annotated[
            str, Field(description="Names of things, separated by commas: 'backpack, red chair'.")
        ],
        context: Context,
        min_confidence: Annotated[
            float, Field(ge=0, le=1, description="Report from this confidence up; 0 for the usual.")
        ] = 0,
        robot_radius: Annotated[
            float,
            Field(
                ge=0,
                le=limits.ROBOT_RADIUS_M,
                description="Metres, for the goals; 0 for the robot's own.",
            ),
        ] = 0,
    ) -> Annotated[CallToolResult, results.Found]:
        """Find named things in 3D. Each has its position, size, a picture, and a `goal`: a place on
        free floor where the robot can stand and face it, to hand to a navigation tool.

        Also the way to check whether a thing is there: a name in `not_found` was not seen in any
        remembered frame, or has gone. Without a GPU, the first search may take a minute, and each
        new name some seconds. Depth misses glass and thin poles, so drive with obstacle avoidance.
        """

        def work(call: Call) -> _Content:
            found = robot.locate(text, Options(min_confidence, robot_radius), call)
            objects, gone = ([*map(formatting.as_json, each)] for each in found[:2])
            labels = {each.label.lower().replace("_", " ") for each in found.objects}
            absent = [
                each for each in read_names(text, None) if labels.isdisjoint(name_forms(each))
            ]
            value = {"objects": objects, "gone": gone, "not_found": absent}
            value |= {"frames": found.frames, "seen_share": found.seen_share}
            return value, [*_crops(objects), *_crops(gone, ", which has gone")]

        return await _run(work, context)

    @tool
    async def changes(
        context: Context,
        last_seconds: Annotated[
            float, Field(ge=0, le=1e9, description="Look back this far; 0 for all that is kept.")
        ] = 0,
        since: Annotated[
            float,
            Field(
                ge=0,
                lt=2**31,
                description="Or from this time on the robot's clock, such as `now` of an "
                "earlier status.",
            ),
        ] = 0,
    ) -> Annotated[CallToolResult, results.Changes]:
        """List the places where something appeared or went, with pictures from before and after.

        A change is known only once the robot has seen its place both before and after.
        """

        def work(call: Call) -> _Content:
            places = [*map(formatting.change_json, robot.changes(since, last_seconds, call))]
            return {"changes": places}, [
                (f"Change {number}, {when}", each[f"crop_{when}"])
                for number, each in enumerate(places, 1)
                for when in ("before", "after")
            ]

        return await _run(work, context)

    @tool
    async def look(context: Context) -> Annotated[CallToolResult, results.Looked]:
        """Get two pictures: the camera's newest, and all that is remembered around the robot, as a
        panorama above a view from the top. Use it to see, and ask or locate to measure.
        """

        def work(call: Call) -> _Content:
            shot = robot.look(call)
            value = {"origin": shot.origin.as_json(), "frames": shot.frames}
            value |= {"tokens": shot.tokens, "seen_share": shot.seen_share}
            captions = (
                "The camera's newest picture",
                "The surroundings; no patch is kept where it is dark",
            )
            return value, [
                (text, base64.b64encode(jpeg).decode())
                for text, jpeg in zip(captions, shot[:2], strict=True)
            ]

        return await _run(work, context)

    @tool
    async def status(context: Context) -> Annotated[CallToolResult, results.Status]:
        """Say whether the robot can answer, and if not, why. Also gives its pose, its clock
        (`now`), its fixed frame, its model and how much it has seen.
        """
        return await _run(lambda call: (robot.status(), []), context)

    return server


def _crops(things: list[dict[str, Any]], note: str = "") -> list[tuple[str, str]]:
    return [
        (f"The {each['label']} at {formatting.coordinates(each['position'])}{note}", each["crop"])
        for each in things
        if each["crop"]
    ]


async def _run(work: Callable[[Call], _Content], context: Context) -> CallToolResult:
    canceled, done, stages, reported_s = threading.Event(), -1.0, 0, 0.0

    def report(share: float, text: str) -> None:
        """Progress must rise, so the total grows when a further search begins."""
        nonlocal done, stages, reported_s
        if time.monotonic() - reported_s > _REPORT_EVERY_S and not canceled.is_set():
            stages += 100 * stages + 90 * share < done - 10
            done, reported_s = max(100 * stages + 90 * share, done + 0.001, 0), time.monotonic()
            with suppress(RuntimeError):  # the client has gone
                anyio.from_thread.run(context.report_progress, done, 100 * (stages + 1), text)

    try:
        value, pictures = await anyio.to_thread.run_sync(
            work, Call(canceled, report), abandon_on_cancel=True
        )
    except Exception as error:  # noqa: BLE001 - whatever happened, the agent is told
        return _refusal(as_user_error(error))
    finally:
        canceled.set()
    content: list[Any] = [TextContent(text=json.dumps(_brief(value), ensure_ascii=False))]
    for caption, jpeg in pictures[:_PICTURES]:
        content += [TextContent(text=caption), ImageContent(data=jpeg, mime_type="image/jpeg")]
    return CallToolResult(content=content, structured_content=value)


def _brief(value: Any) -> Any:
    """For a language model to read: without base64, and to the millimetre."""
    if isinstance(value, dict):
        return {key: _brief(each) for key, each in value.items() if not key.startswith("crop")}
    if isinstance(value, list | tuple):
        return [_brief(each) for each in value]
    return round(value, 3) if isinstance(value, float) else value
