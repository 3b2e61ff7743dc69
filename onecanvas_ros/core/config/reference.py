"""Renders the schema as the commented parameter file and as the reference page."""

import json
import textwrap
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from onecanvas_ros.core.config import live
from onecanvas_ros.core.config.schema import Config, fields

_BOUNDS = {"gt": "over", "ge": "at least", "le": "at most"}
_CHANGES = (
    "`ros2 param set` checks a value as at the start. Those marked *now* apply at once. So do "
    "those marked *input*, but the node subscribes anew and sets its frames aside until they fit "
    "its new views. Those marked *configure* need a deactivate and a cleanup first."
)


def describe(info: FieldInfo) -> str:
    """A setting's description, with its choices or bounds."""
    if get_origin(info.annotation) is Literal:
        return f"{info.description} One of: {', '.join(get_args(info.annotation))}."
    bounds = [
        f"{words} {getattr(rule, name):g}"
        for rule in info.metadata
        for name, words in _BOUNDS.items()
        if hasattr(rule, name)
    ]
    return f"{info.description} ({', '.join(bounds)})" if bounds else str(info.description)


def _when(key: str) -> str:
    return "configure" if live.needs_reload(key) else "input" if live.restarts_input(key) else "now"


def as_yaml() -> str:
    lines = [
        "# Every setting at its default, from 'onecanvas config'.",
        "/**:",
        "  ros__parameters:",
    ]
    current = ""
    for key, info in fields():
        section, _, name = key.rpartition(".")
        if section != current:
            lines += ["", f"    {section}:"]
            current = section
        indent = " " * (6 if section else 4)
        lines += [f"{indent}# {line}" for line in textwrap.wrap(describe(info), 90)]
        # ROS cannot tell the type of an empty list, and rejects it.
        disabled = "# " if info.default == () else ""
        lines.append(f"{indent}{disabled}{name}: {json.dumps(info.default)}")
    return "\n".join(lines)


def as_markdown() -> str:
    rows = [
        f"| `{key}` | `{json.dumps(info.default)}` | {_when(key)} | {describe(info)} |"
        for key, info in fields()
    ]
    introduction = (
        "Each key is a ROS parameter of the node, a key of the YAML file given to `--config` or "
        "`params_file:=`, and a `--set key=value` option. `--set` wins over the file. An unknown "
        "key is an error. `make reference` writes this page from the schema."
    )
    return "\n".join(
        [
            "# Settings\n",
            textwrap.fill(introduction, 100) + "\n",
            textwrap.fill(_CHANGES, 100) + "\n",
            "| Key | Default | Applies | Meaning |",
            "| --- | --- | --- | --- |",
            *rows,
            f"| `cameras` | none | input | {Config.model_fields['cameras'].description} |",
        ]
    )
