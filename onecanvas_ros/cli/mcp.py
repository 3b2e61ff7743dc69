"""The `mcp` command."""

from pathlib import Path
from typing import Annotated

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Model,
    NodeName,
    Sets,
    load_config,
    require_ros,
    with_cache,
)
from onecanvas_ros.cli.sources import At, check_source, refuse_replay_options
from onecanvas_ros.core.extras import require_extra


def mcp(
    context: typer.Context,
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[SOURCE]", help="A recording. Default: the running node."),
    ] = None,
    at: At = None,
    node: NodeName = "/onecanvas",
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
) -> None:
    """Serve an agent over MCP, on standard input and output."""
    require_extra("mcp", "The MCP server")
    from onecanvas_ros.agent.robots import RecordedRobot, Robot
    from onecanvas_ros.agent.server import make_server
    from onecanvas_ros.core import background

    robot: Robot
    if source:
        check_source(source := source.expanduser())
        robot = RecordedRobot(source, with_cache(load_config(config, sets, model)), at)
    else:
        refuse_replay_options(at, model, config, sets)
        require_ros()
        from onecanvas_ros.agent.live_robot import LiveRobot

        robot = LiveRobot(node, context.obj)
    try:
        make_server(robot).run("stdio")
    finally:
        robot.close()
    background.exit_if_any_running(0)
