"""The whole configuration: built from dotted keys or a file, with its mistakes explained."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError
from pydantic.fields import FieldInfo

from onecanvas_ros.core import limits
from onecanvas_ros.core.config.loader import flatten, is_ros_own, read_yaml
from onecanvas_ros.core.config.sections import (
    CameraConfig,
    DepthConfig,
    FramesConfig,
    LocateConfig,
    MemoryConfig,
    ModelConfig,
    QueryConfig,
    Section,
    SyncConfig,
    ViewsConfig,
)
from onecanvas_ros.core.errors import ConfigError
from onecanvas_ros.core.records import Method


class Config(Section):
    autostart: bool = Field(
        default=True, description="Configure and activate without a lifecycle manager."
    )
    model: ModelConfig = ModelConfig()
    camera: CameraConfig = CameraConfig()
    cameras: dict[str, CameraConfig] = Field(
        default={},
        max_length=limits.CAMERAS,
        description="Settings of one camera, as in cameras.NAME.depth_scale. Each takes the keys "
        "of 'camera', and inherits those it leaves out.",
    )
    frames: FramesConfig = FramesConfig()
    sync: SyncConfig = SyncConfig()
    depth: DepthConfig = DepthConfig()
    memory: MemoryConfig = MemoryConfig()
    query: QueryConfig = QueryConfig()
    views: ViewsConfig = ViewsConfig()
    locate: LocateConfig = LocateConfig()

    def __init__(self, /, **sections: Any) -> None:
        try:
            super().__init__(**sections)
        except ValidationError as error:
            raise _explained(error) from None

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Config":
        """Build from dotted keys, as in `{"model.dtype": "float32"}`."""
        tree: dict[str, Any] = {}
        for key, value in flatten(settings):
            if is_ros_own(key):
                continue
            *sections, name = key.split(".")
            branch = tree
            for section in sections:
                branch = branch.setdefault(section, {})
                if not isinstance(branch, dict):
                    raise _unknown(section)
            if isinstance(branch.get(name), dict):
                raise _unknown(key)
            branch[name] = value
        return cls(**tree)

    @classmethod
    def from_yaml(cls, path: str | Path) -> "Config":
        return cls.from_settings(read_yaml(Path(path).expanduser()))

    def settings(self) -> dict[str, Any]:
        """The dotted keys that were given, with their checked values."""
        given = flatten(self.model_dump(mode="json", exclude_unset=True))
        return {key: value for key, value in given if value != {}}

    def method(self, asked: Method) -> Method:
        """Without a model, what would go to it is measured."""
        return "measured" if self.model.is_none and asked != "three_view" else asked

    def named_cameras(self) -> dict[str, CameraConfig]:
        return {
            name: self.camera.model_copy(update=own.model_dump(exclude_unset=True))
            for name, own in self.cameras.items()
        }


def fields() -> Iterator[tuple[str, FieldInfo]]:
    """Every setting that has a fixed name, by dotted key."""
    for name, info in Config.model_fields.items():
        if isinstance(info.default, Section):
            for key, inner in type(info.default).model_fields.items():
                yield f"{name}.{key}", inner
        elif name != "cameras":
            yield name, info


def _unknown(key: str) -> ConfigError:
    known = [name for name, _ in fields()]
    if key.startswith("cameras.") and key.count(".") >= 2:
        prefix = ".".join(key.split(".")[:2])
        known = [f"{prefix}.{name}" for name in CameraConfig.model_fields]
    near = [name for name in known if name.startswith(f"{key}.") or name.endswith(f".{key}")]
    near = near or difflib.get_close_matches(key, known, n=1, cutoff=0.4)
    hint = f"Did you mean {near[0]!r}? " if near else ""
    return ConfigError(f"There is no setting {key!r}.", f"{hint}'onecanvas config' lists them all.")


def _explained(error: ValidationError) -> ConfigError:
    first = error.errors()[0]
    key, value = ".".join(part for part in first["loc"] if isinstance(part, str)), first["input"]
    if first["type"] == "extra_forbidden" and isinstance(value, dict) and value:
        key = next(flatten(value, f"{key}."))[0]
    if first["type"] == "extra_forbidden":
        return _unknown(key)
    if first["type"] in ("model_type", "dict_type"):
        given = repr(value)[:200]
        return ConfigError(
            f"{key!r} is a group of settings, but is given {given}.", _unknown(key).remedy
        )
    shown = repr(value)[:200] if isinstance(value, str | float | int) else "wrong"
    wanted = "Give a list, as in [a, b]" if first["type"] == "tuple_type" else first["msg"]
    wanted = wanted.removeprefix("Value error, ")
    return ConfigError(f"The setting {key} is {shown}.", f"{wanted[0].upper()}{wanted[1:]}.")
