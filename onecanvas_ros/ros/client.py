"""A small blocking client of a running node."""

import functools
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import rclpy
from geometry_msgs.msg import PointStamped
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from onecanvas_ros.action import Ask
from onecanvas_ros.core import limits, records
from onecanvas_ros.core.errors import (
    Code,
    ConfigError,
    InvalidQueryError,
    NotActiveError,
    OneCanvasError,
)
from onecanvas_ros.msg import LocatedObject, Query
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.marks import pointing
from onecanvas_ros.ros.conversions import METHODS, to_point
from onecanvas_ros.srv import Locate

_SETTLE_S = 0.3  # the node's side of each match may complete a little later
_CANCEL_S = 2.0
_LONGEST_S = 1e9
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _in_turn(method: _Method) -> _Method:
    @functools.wraps(method)
    def locked(self: "Client", *arguments: Any, **named: Any) -> Any:
        with self._turn:
            return method(self, *arguments, **named)

    return cast(_Method, locked)


class Client:
    """It has a ROS context of its own, so it works with or without `rclpy.init`.

    Each call blocks, and raises `OneCanvasError` with the node's `code` if it fails. `node` is the
    client's own, for further clients. Calls from several threads take turns.
    """

    def __init__(
        self, name: str = "/onecanvas", wait_s: float = 10.0, ros_arguments: Sequence[str] = ()
    ) -> None:
        self.name = "/" + name.strip("/")
        self._wait_s = wait_s
        self._turn = threading.RLock()
        self._clicks: deque[PointStamped] = deque(maxlen=limits.MARKS)
        self._context = rclpy.Context()
        self._matched = False
        try:
            rclpy.init(
                args=list(ros_arguments),
                context=self._context,
                signal_handler_options=SignalHandlerOptions.NO,
            )
            self.node = rclpy.create_node(
                f"onecanvas_client_{uuid.uuid4().hex[:8]}",
                context=self._context,
                start_parameter_services=False,
            )
            self._locate = self.node.create_client(Locate, f"{self.name}/locate")
        except Exception as error:  # rclpy's errors of names and arguments share no base
            self._context.try_shutdown()
            raise ConfigError(
                f"Cannot make a client of {self.name!r}: {' '.join(str(error).split())}.",
                "Correct the node's name, or the --ros-args.",
            ) from error
        self._ask = ActionClient(self.node, Ask, f"{self.name}/ask")
        clicks = f"{self.name.rpartition('/')[0]}/clicked_point"
        self.node.create_subscription(
            PointStamped, clicks, lambda each: self._clicks.append(each), limits.MARKS
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._context.ok():
            self._executor.shutdown()
            self._ask.destroy()
            self.node.destroy_node()
            self._context.shutdown()

    def connect(self) -> None:
        """Wait for the node. The calls do so themselves."""
        if not self._context.ok():
            raise NotActiveError("This client is closed.", "Use it inside its 'with' block.")
        self._matched = self._matched and self._is_there()
        if self._matched:
            return
        if not (self._locate.wait_for_service(self._wait_s) and self._ask.wait_for_server(1.0)):
            raise NotActiveError(
                f"No node answers as {self.name}.",
                "Start it, or give its name (--node). Both need the same ROS_DOMAIN_ID.",
            )
        time.sleep(_SETTLE_S)
        self._matched = True

    @_in_turn
    def ask(
        self,
        question: str,
        marks: Sequence[Any] = (),
        *,
        method: records.Method = "canvas",
        on_text: Callable[[str], None] | None = None,
        max_new_tokens: int = 0,
        timeout_s: float = 0.0,
    ) -> Any:
        """The Answer message, from where the robot stands. `on_text` gets the text so far.

        `marks` are located objects, PointStamped messages or fixed-frame (x, y, z): one for each
        '@' in the question or, without any, for each 'this' and 'that'.
        """
        points = [_as_mark(each) for each in marks]
        # Text that ROS could not even send is refused here.
        checked = records.Query(
            pointing(question, len(points)), max_new_tokens=max_new_tokens, method=method
        )
        query = Query(question=checked.question, marks=points, max_new_tokens=max_new_tokens)
        query.method = METHODS.index(method)
        query.timeout = _duration(timeout_s)
        self.connect()
        tell = on_text or (lambda text: None)
        texts: list[str] = []

        def is_there() -> bool:  # also passes the text on, outside rclpy's callbacks
            while texts:
                tell(texts.pop(0))
            return self._is_there()

        sent = self._ask.send_goal_async(
            Ask.Goal(query=query), lambda each: texts.append(each.feedback.text_so_far)
        )
        try:
            answer = self.wait(self.wait(sent, is_there).get_result_async(), is_there).result.answer
        except BaseException:  # such as Ctrl-C: the node need not go on
            if self._is_there():
                self._executor.spin_until_future_complete(sent, _CANCEL_S)
                if sent.done():
                    canceled = sent.result().cancel_goal_async()
                    self._executor.spin_until_future_complete(canceled, _CANCEL_S)
            raise
        _raise_failure(answer)
        tell(answer.text)  # feedback may be overtaken by the result
        return answer

    @_in_turn
    def locate(self, text: str, timeout_s: float = 0.0) -> list[Any]:
        """A LocatedObject message for each thing found, by name and then nearest first."""
        read_names(text, None)
        request = Locate.Request(text=text, timeout=_duration(timeout_s))
        self.connect()
        response = self.wait(self._locate.call_async(request), self._is_there)
        _raise_failure(response)
        return list(response.objects)

    @_in_turn
    def clicks(self) -> list[PointStamped]:
        """The points that RViz's Publish Point tool has sent since the last call, oldest first."""
        end_s = time.monotonic() + 0.1
        while (left_s := end_s - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left_s)
        clicks = list(self._clicks)
        self._clicks.clear()
        for each in clicks:
            # Its stamp soon leaves TF's history, and what was clicked has not moved since.
            each.header.stamp.sec = each.header.stamp.nanosec = 0
        return clicks

    @_in_turn
    def wait(self, future: Any, is_there: Callable[[], bool] = lambda: True) -> Any:
        """The result of a future of `node`'s, for as long as its server `is_there`."""
        while not future.done():
            self._executor.spin_once(timeout_sec=0.1)
            if not (future.done() or is_there()):
                self._executor.spin_until_future_complete(future, _SETTLE_S)
                if not future.done():
                    raise NotActiveError("The server went away before it replied.", "See its log.")
        return future.result()

    def _is_there(self) -> bool:
        return bool(self._locate.service_is_ready())


def _as_mark(mark: Any) -> PointStamped:
    if isinstance(mark, LocatedObject):
        return mark.mark
    try:
        return mark if isinstance(mark, PointStamped) else PointStamped(point=to_point(mark))
    except (TypeError, ValueError) as error:
        raise InvalidQueryError(
            f"{mark!r} is no mark.", "Give a located object, a PointStamped or (x, y, z)."
        ) from error


def _duration(timeout_s: float) -> Any:
    if not timeout_s >= 0:
        raise InvalidQueryError(
            f"The timeout is {timeout_s} s.", "Give more, or 0 for the default."
        )
    return Duration(seconds=min(timeout_s, _LONGEST_S)).to_msg()


def _raise_failure(reply: Any) -> None:
    if reply.error_code:
        cause, _, remedy = reply.error_msg.partition(". ")
        error = OneCanvasError(f"{cause}." if remedy else cause, remedy)
        error.code, error.partial_text = Code(reply.error_code), getattr(reply, "text", "")
        raise error
