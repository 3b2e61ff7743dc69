"""Runs the node as a process, until Ctrl-C."""

import logging
import os
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from onecanvas_ros.core import background
from onecanvas_ros.core.errors import ConfigError
from onecanvas_ros.ros.parameters import as_parameters
from onecanvas_ros.ros.services.rate_limit import REPLIES, WITHIN_S

_log = logging.getLogger(__name__)
_FAREWELL_S = 0.3  # for the last answers to reach their clients


class _RosLog(logging.Handler):
    """Passes the package's log on to the console and /rosout."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each line of code that logs.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


@contextmanager
def ros_context(arguments: list[str]) -> Iterator[None]:
    """Without rclpy's signal handlers, which would end ROS before the last answers are sent."""
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise ConfigError(
            f"ROS cannot start: {error}.",
            "Correct the --ros-args, or the parameter file they name.",
        ) from error
    try:
        yield
    finally:
        rclpy.shutdown()


def run_node(settings: Mapping[str, Any], ros_arguments: list[str]) -> int:
    """The exit status: 0 when stopped by a signal, 1 if autostart failed."""
    # On a robot, other programs share the cores. PyTorch's threads would spin while they wait for
    # one that has lost its core, and take many times as long. It reads this as it is imported.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Here, so that the clients which share `ros_context` do not wait for all of the node's imports.
    from onecanvas_ros.ros.node import OneCanvasNode

    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    with ros_context(ros_arguments):
        node = OneCanvasNode(as_parameters(settings))
        logging.getLogger("onecanvas_ros").handlers = [_RosLog(node.get_logger())]
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        node.autostart()
        while not (signals or node.gave_up):
            _spin_once(executor)
        if not node.loading:
            answering = node.queries.under_way + node.locating.under_way
            node.on_shutdown(None)
            leave_s = time.monotonic() + _FAREWELL_S + answering / REPLIES * WITHIN_S
            while answering and time.monotonic() < leave_s:
                _spin_once(executor)
        executor.shutdown()
        node.destroy_node()
    background.exit_if_any_running(int(node.gave_up))
    return int(node.gave_up)


def _spin_once(executor: SingleThreadedExecutor) -> None:
    try:
        executor.spin_once()  # the node's timer ends each wait
    except Exception:  # noqa: BLE001 - such as a reply to a client that has gone
        _log.exception("A callback failed; the node carries on")
