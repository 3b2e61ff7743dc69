"""Reads settings from a YAML file or from key=value text, as a flat map of dotted keys."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import ConfigError

NODE_NAME = "onecanvas"
_ROS_SECTION = ".ros__parameters."
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


def is_ros_own(key: str) -> bool:
    """Whether ROS itself, and not this package, defines a parameter."""
    return key.split(".")[0] in _ROS_OWN


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    if prefix.count(".") > limits.CONFIG_NESTING:
        raise ConfigError(
            f"Settings are nested over {limits.CONFIG_NESTING} deep at {prefix[:80]!r}.",
            "Start from the output of 'onecanvas config'.",
        )
    for name, value in tree.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a ROS parameter file, or the same settings without the node's two outer keys."""
    remedy = "Start from the output of 'onecanvas config'."
    try:
        if path.stat().st_size > limits.CONFIG_BYTES:
            raise ConfigError(f"{path} is over {limits.CONFIG_BYTES:,} bytes.", remedy)
        tree = YAML(typ="safe", pure=True).load(path)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    except (YAMLError, RecursionError, ValueError) as error:
        detail = re.sub(r'(?s) with value ".*?"\)|To suppress.*', "", str(error))
        raise ConfigError(
            f"{path} is not valid YAML: {' '.join(detail.split())[:400]}.",
            "Correct it: indent with spaces, give each key once, and save it as UTF-8.",
        ) from error
    if not isinstance(tree, Mapping | None):
        raise ConfigError(f"{path} does not hold 'key: value' settings.", remedy)
    entries = list(islice(flatten(tree or {}), limits.CONFIG_KEYS + 1))
    if len(entries) > limits.CONFIG_KEYS:
        raise ConfigError(f"{path} has over {limits.CONFIG_KEYS:,} settings.", remedy)

    settings, other_nodes = {}, set()
    for full_key, value in entries:
        node, section, key = full_key.rpartition(_ROS_SECTION)
        if section and not fnmatchcase(NODE_NAME, node.replace(".", "/").split("/")[-1]):
            other_nodes.add(node)
        elif value not in (None, {}) and not full_key.endswith(_ROS_SECTION[:-1]):
            settings[key] = value
    if other_nodes and not settings:
        raise ConfigError(
            f"{path} has parameters for {', '.join(sorted(other_nodes))}, but none for this node.",
            f"Put them under '{NODE_NAME}:' or '/**:'.",
        )
    return settings


def read_assignment(text: str) -> tuple[str, Any]:
    """Read `key=value`. A list is written `key=[a, b]`; the schema converts the strings."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ConfigError(f"{text!r} sets nothing.", "Write key=value, as in model.dtype=float32.")
    if value.startswith("[") and value.endswith("]"):
        items = (item.strip().strip("'\"") for item in value[1:-1].split(","))
        return key.rstrip(":"), [item for item in items if item]
    return key.rstrip(":"), value
