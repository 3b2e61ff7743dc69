"""A small blocking client of a running node."""

import functools
import json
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
from std_srvs.srv import Trigger

from onecanvas_ros.action import Ask, Locate
from onecanvas_ros.core import limits, records
from onecanvas_ros.core.errors import (
    CanceledError,
    Code,
    ConfigError,
    InvalidQueryError,
    NotActiveError,
    OneCanvasError,
)
from onecanvas_ros.msg import Answer, LocatedObject, Query
from onecanvas_ros.objects.findings import Options
from onecanvas_ros.objects.label_parser import read_names
from onecanvas_ros.objects.marks import pointing
from onecanvas_ros.ros.conversions import METHODS, to_point, to_stamp
from onecanvas_ros.srv import Changes, Look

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
            self._status = self.node.create_client(Trigger, f"{self.name}/status")
        except Exception as error:  # rclpy's errors of names and arguments share no base
            self._context.try_shutdown()
            raise ConfigError(
                f"Cannot make a client of {self.name!r}: {' '.join(str(error).split())}.",
                "Correct the node's name, or the --ros-args.",
            ) from error
        self._ask = ActionClient(self.node, Ask, f"{self.name}/ask")
        self._locate = ActionClient(self.node, Locate, f"{self.name}/locate")
        self._changes = self.node.create_client(Changes, f"{self.name}/changes")
        self._look = self.node.create_client(Look, f"{self.name}/look")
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
            self._locate.destroy()
            self.node.destroy_node()
            self._context.shutdown()

    def connect(self) -> None:
        """Wait for the node. The calls do so themselves."""
        if not self._context.ok():
            raise NotActiveError("This client is closed.", "Use it inside its 'with' block.")
        self._matched = self._matched and self._is_there()
        if self._matched:
            return
        actions = self._ask, self._locate
        if not (
            self._status.wait_for_service(self._wait_s)
            and all(e.wait_for_server(1.0) for e in actions)
        ):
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
        on_progress: Callable[[float], None] = lambda share: None,
        cancel: threading.Event | None = None,
    ) -> Any:
        """The Answer message, from where the robot stands. `on_text` gets the text so far.

        `marks` are located objects, PointStamped messages or fixed-frame (x, y, z): one for each
        '@' in the question or, without any, for each 'this' and 'that'. `on_progress` gets the
        share of frames that a measured answer has searched.
        """
        points = [_as_mark(each) for each in marks]
        # Text that ROS could not even send is refused here.
        checked = records.Query(
            pointing(question, len(points)), max_new_tokens=max_new_tokens, method=method
        )
        query = Query(question=checked.question, marks=points, max_new_tokens=max_new_tokens)
        query.method = METHODS.index(method)
        query.timeout = _duration(timeout_s)
        tell = on_text or (lambda text: None)

        def hear(feedback: Any) -> None:
            on_progress(feedback.progress)
            tell(feedback.text_so_far)

        answer = _checked(self._pursue(self._ask, Ask.Goal(query=query), hear, cancel).answer)
        tell(answer.text)  # feedback may be overtaken by the result
        return answer

    def locate(self, text: str, timeout_s: float = 0.0, **options: Any) -> list[Any]:
        """A LocatedObject message for each thing found. It takes the options of `search`."""
        return list(self.search(text, timeout_s, **options).objects)

    @_in_turn
    def search(
        self,
        text: str,
        timeout_s: float = 0.0,
        *,
        min_confidence: float = 0.0,
        robot_radius_m: float = 0.0,
        on_progress: Callable[[float, list[Any]], None] = lambda share, objects: None,
        cancel: threading.Event | None = None,
    ) -> Any:
        """The LocateResult message, which also has what has gone."""
        read_names(text, None)
        Options(min_confidence, robot_radius_m)
        goal = Locate.Goal(text=text, timeout=_duration(timeout_s))
        goal.min_confidence, goal.robot_radius = float(min_confidence), float(robot_radius_m)
        result = self._pursue(
            self._locate, goal, lambda each: on_progress(each.progress, each.objects), cancel
        )
        return _checked(result.result)

    def changes(
        self, since_s: float = 0.0, last_s: float = 0.0, *, cancel: threading.Event | None = None
    ) -> list[Any]:
        """A Change message for each, after a time on the sensors' clock or in the last seconds."""
        request = Changes.Request(since=to_stamp(round(since_s * 1e9)), last=_duration(last_s))
        return list(_checked(self._call(self._changes, request, cancel)).changes)

    def look(self) -> Any:
        """The reply of Look.srv, with two JPEG files."""
        return _checked(self._call(self._look, Look.Request()))

    def status(self) -> dict[str, Any]:
        """Whether the node is `ready`, its `problems`, and figures of its memory."""
        return dict(json.loads(self._call(self._status, Trigger.Request()).message))

    @_in_turn
    def _call(self, service: Any, request: Any, cancel: threading.Event | None = None) -> Any:
        self.connect()
        return self.wait(service.call_async(request), lambda: self._is_there(cancel))

    def _pursue(
        self, action: Any, goal: Any, hear: Callable[[Any], None], cancel: threading.Event | None
    ) -> Any:
        """An action's result. Its feedback is passed on outside rclpy's callbacks."""
        self.connect()
        unheard: list[Any] = []

        def is_there() -> bool:
            while unheard:
                hear(unheard.pop(0))
            return self._is_there(cancel)

        sent = action.send_goal_async(goal, lambda each: unheard.append(each.feedback))
        try:
            return self.wait(self.wait(sent, is_there).get_result_async(), is_there).result
        except BaseException:  # such as Ctrl-C: the node need not go on
            if self._is_there():
                self._executor.spin_until_future_complete(sent, _CANCEL_S)
                if sent.done():
                    canceled = sent.result().cancel_goal_async()
                    self._executor.spin_until_future_complete(canceled, _CANCEL_S)
            raise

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

    def _is_there(self, cancel: threading.Event | None = None) -> bool:
        if cancel and cancel.is_set():
            raise CanceledError
        return bool(self._status.service_is_ready())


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


def _checked(reply: Any) -> Any:
    if reply.error_code:
        cause, _, remedy = reply.error_msg.partition(". ")
        error = OneCanvasError(f"{cause}." if remedy else cause, remedy)
        error.code = Code(reply.error_code)
        error.partial_text = reply.text if isinstance(reply, Answer) else ""
        raise error
    return reply
