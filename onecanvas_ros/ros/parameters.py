"""The configuration schema as a node's parameters."""

from collections.abc import Callable, Mapping
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from onecanvas_ros.core.config import Config, live
from onecanvas_ros.core.config.loader import is_ros_own
from onecanvas_ros.core.config.reference import describe
from onecanvas_ros.core.config.schema import fields
from onecanvas_ros.core.errors import ConfigError, OneCanvasError


def as_parameters(settings: Mapping[str, Any]) -> list[Parameter]:
    """Settings from a file or the command line, checked and given their proper types."""
    values = Config.from_settings(settings).settings()
    if "use_sim_time" in settings:
        simulated = str(settings["use_sim_time"]).lower()
        if simulated not in ("true", "false"):
            raise ConfigError(f"use_sim_time is {simulated!r}.", "Give true or false.")
        values["use_sim_time"] = simulated == "true"
    return [Parameter(key, value=value) for key, value in values.items() if value != []]


class Parameters:
    """The node must declare its overrides automatically, so that a misspelt one is seen.

    `on_change` gets the whole configuration after each valid change, unless it is unconfigured.
    """

    def __init__(
        self, node: Node, is_unconfigured: Callable[[], bool], on_change: Callable[[Config], None]
    ) -> None:
        self._node = node
        self._is_unconfigured = is_unconfigured
        self._on_change = on_change
        for key, info in fields():
            # The schema checks types, and unlike ROS it takes 1 where 1.0 is meant.
            descriptor = ParameterDescriptor(description=describe(info), dynamic_typing=True)
            if node.has_parameter(key):
                node.set_descriptor(key, descriptor)
            else:
                node.declare_parameter(key, [] if info.default == () else info.default, descriptor)
        self.read()
        node.add_on_set_parameters_callback(self._vet)

    def read(self, changes: tuple[Parameter, ...] = ()) -> Config:
        values = {key: each.value for key, each in self._node.get_parameters_by_prefix("").items()}
        values.update((each.name, each.value) for each in changes)
        return Config.from_settings(
            {key: _plain(value) for key, value in values.items() if value is not None}
        )

    def _vet(self, changes: list[Parameter]) -> SetParametersResult:
        if all(is_ros_own(each.name) for each in changes):
            return SetParametersResult(successful=True)
        try:
            config = self.read(tuple(changes))
            if not self._is_unconfigured():
                for key in filter(live.needs_reload, live.changed_keys(self.read(), config)):
                    raise ConfigError(
                        f"{key} is read at configure.",
                        "Deactivate and clean up the node first, which frees the model and the "
                        "memory. 'onecanvas save' keeps the memory.",
                    )
                self._on_change(config)
        except OneCanvasError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _plain(value: Any) -> Any:
    """ROS hands numeric lists over as arrays."""
    return value.tolist() if hasattr(value, "tolist") else value
