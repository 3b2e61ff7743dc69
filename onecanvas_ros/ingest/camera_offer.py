"""Pairs the colour, depth and calibration topics on offer into cameras."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import CameraConfig
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest import topic_names
from onecanvas_ros.ingest.camera.decode import is_depth_encoding
from onecanvas_ros.ingest.camera_plan import NO_DEPTH, CameraPlan, absolute
from onecanvas_ros.ingest.messages import (
    CAMERA_INFO,
    IMAGE,
    IMAGE_TYPES,
    POINT_CLOUD,
    TF,
)

TRANSPORT = re.compile(r"/(compressed(Depth)?|ffmpeg|foxglove|h26[45]|compressed_video)$")
_COLOUR_FORMS = "", "/compressed", "/ffmpeg", "/foxglove", "/h264", "/h265", "/compressed_video"
_DEPTH_FORMS = "", "/compressedDepth", "/compressed"


def tf_topics(types: Mapping[str, str]) -> list[str]:
    return sorted({name.removesuffix("_static") for name, kind in types.items() if kind == TF})


def is_of_robot(topic: str, colour: str, types: Mapping[str, str]) -> bool:
    """False for a topic under another robot's TF topic."""
    robots = [name[:-2] for name in tf_topics(types) if name.endswith("/tf")]
    return all(colour.startswith(each) for each in robots if topic.startswith(each))


class Offer:
    """Image streams, each named without its transport's suffix, and calibration topics."""

    def __init__(
        self, types: Mapping[str, str], encodings: Mapping[str, str], scope: str, fallback: bool
    ) -> None:
        self._scope = scope
        self._fallback = fallback
        self._types = types
        self._encodings = encodings
        self._infos = sorted(name for name, kind in types.items() if kind == CAMERA_INFO)
        self._forms: dict[str, list[str]] = {}
        self._is_depth: dict[str, bool] = {}
        for topic in sorted(types):
            if types[topic] in IMAGE_TYPES and not topic.endswith("/zstd"):
                self._forms.setdefault(TRANSPORT.sub("", topic) or topic, []).append(topic)
        for stream, forms in self._forms.items():
            known = [encodings[topic] for topic in forms if topic in encodings]
            # A preview called depth stays depth, so that its refusal can name the encoding.
            self._is_depth[stream] = topic_names.is_depth(stream) or any(
                is_depth_encoding(each) and each != "mono16" for each in known
            )

    def unseen(self, config: CameraConfig) -> list[str]:
        scope = absolute(config.namespace, self._scope).rstrip("/") + "/"
        # The images of a camera that is set to be compressed may be too large for the link.
        kinds = [IMAGE] if config.transport != "compressed" else []
        return [
            topic
            for stream, forms in self._forms.items()
            if stream.startswith(scope)
            and not (self._is_depth[stream] or topic_names.is_side_product(stream))
            and not self._encodings.keys() & forms
            for topic in [each for each in forms if self._types[each] in kinds]
            or [each for each in forms if each.endswith(("/compressed", "/compressedDepth"))]
        ]

    def cameras(self, config: CameraConfig, name: str = "") -> list[CameraPlan]:
        colours = self._candidates(config, config.rgb, depth=False)
        depths = self._depths(config, colours)
        pairs = _pair(colours, depths) if depths else [(each, "") for each in self._alone(colours)]
        if name:
            _only([colour for colour, _ in pairs], f"cameras.{name}.rgb")
        shared = [
            (posixpath.commonpath([colour, depth]) if depth else topic_names.device(colour)).strip(
                "/"
            )
            for colour, depth in pairs
        ]
        if len(set(shared)) < len(shared):
            shared = [colour.strip("/") for colour, _ in pairs]
        return [
            self._plan(name or each.replace("/", "_") or "camera", config, *pair)
            for each, pair in zip(shared, pairs, strict=True)
        ]

    def _depths(self, config: CameraConfig, colours: list[str]) -> list[str]:
        """None, if these cameras' depth is to come from point clouds, or to be estimated."""
        if config.depth == NO_DEPTH:
            if not self._fallback:
                raise SensorError(
                    "camera.depth is none, but depth.fallback is off.", "Change one of them."
                )
            return []
        try:
            return self._candidates(config, config.depth, depth=True)
        except SensorError as error:
            has_clouds = all(self._clouds(config, each) for each in colours)
            if config.depth and has_clouds:
                return []
            if not (self._fallback or has_clouds):
                remedy = f"{error.remedy} To estimate depth instead, set depth.fallback=true."
                raise SensorError(error.cause, remedy, error.reason) from None
            # With a depth stream of their own on offer, the setting is mistaken.
            if (config.depth or config.preset != "auto") and self._have_depth(colours):
                raise
            return []

    def _clouds(self, config: CameraConfig, colour: str) -> tuple[str, ...]:
        """The cloud that is named as depth, else the camera's own, else the robot's lidars."""
        clouds = sorted(name for name, kind in self._types.items() if kind == POINT_CLOUD)
        if config.depth:
            return tuple(each for each in clouds if each == absolute(config.depth, self._scope))
        found = [
            each
            for each in clouds
            if each.startswith(self._scope)
            and topic_names.is_sensor_cloud(each)
            and is_of_robot(each, colour, self._types)
        ]
        return tuple(_best(found, partial(topic_names.cloud_merit, colour))[: limits.CLOUDS])

    def _have_depth(self, colours: list[str]) -> bool:
        every = [each for each in self._forms if not self._is_depth[each]]
        return any(
            set(_best(every, partial(topic_names.shared_parts, depth))) & set(colours)
            for depth in self._forms
            if self._is_depth[depth]
        )

    def _alone(self, colours: list[str]) -> list[str]:
        """The best colour stream of each calibrated device; others are some node's drawings."""
        devices: dict[str, list[str]] = {}
        for colour in colours:
            if self._info(colour):
                devices.setdefault(topic_names.device(colour), []).append(colour)
        return [
            _only(_best(own, partial(topic_names.colour_merit, "/")), "camera.rgb")
            for own in devices.values() or [colours]
        ]

    def _candidates(self, config: CameraConfig, given: str, depth: bool) -> list[str]:
        what, key = ("depth", "camera.depth") if depth else ("colour", "camera.rgb")
        if given:
            topic = absolute(given, self._scope)
            stream = TRANSPORT.sub("", topic)
            if stream in self._forms and topic in (stream, *self._forms[stream]):
                return [stream]
            cause = f"Nothing is published on {topic}, the configured {what} topic."
        else:
            scope = absolute(config.namespace, self._scope).rstrip("/") + "/"
            found = [each for each in self._forms if each.startswith(scope)]
            usual = [
                each
                for each in found
                if self._is_depth[each] == depth and not topic_names.is_side_product(each)
            ]
            if config.preset == "auto":
                found, cause = usual, f"There is no {what} image topic under {scope}."
            else:
                found = _of_preset(config.preset, found, usual, depth)
                ending = topic_names.PRESETS[config.preset][depth][0]
                cause = f"No topic under {scope} ends in {config.preset}'s {ending}."
            if found:
                return found
        images = ", ".join(
            topic
            for forms in self._forms.values()
            for topic in forms
            if not topic.endswith("/panorama")
        )
        raise SensorError(
            f"{cause} Image topics: {images[:1000] or 'none'}.",
            f"Publish or record the camera's {what} stream, or name it in {key}.",
            f"no_{what}",
        )

    def _plan(self, name: str, config: CameraConfig, colour: str, depth: str) -> CameraPlan:
        rgb = self._form(colour, config.rgb, config.transport, _COLOUR_FORMS)
        colour_info = (
            absolute(config.camera_info, self._scope) if config.camera_info else self._info(colour)
        )
        if not depth:
            colour_info = colour_info or (self._infos[0] if len(self._infos) == 1 else "")
            clouds = self._clouds(config, colour)
            return CameraPlan(name, config, rgb, next(iter(clouds), ""), colour_info, "", clouds)
        if not colour_info:
            spare = [each for each in self._infos if each != self._info(depth)] or self._infos
            nearest = _best(spare, partial(topic_names.shared_parts, colour))
            related = len(self._infos) == 1 or (
                len(nearest) == 1
                and topic_names.shared_parts(nearest[0], colour)
                > topic_names.shared_parts(colour, depth)
            )
            colour_info = nearest[0] if related else ""
        depth_info = (
            absolute(config.depth_info, self._scope) if config.depth_info else self._info(depth)
        )
        return CameraPlan(
            name,
            config,
            rgb,
            self._form(depth, config.depth, config.transport, _DEPTH_FORMS),
            colour_info,
            "" if depth_info == colour_info else depth_info,
        )

    def _info(self, stream: str) -> str:
        beside = posixpath.join(posixpath.dirname(stream), "camera_info")
        names = f"{stream}/camera_info", f"{stream}_camera_info", f"{stream}_info", beside
        return next((name for name in names if name in self._infos), "")

    def _form(self, stream: str, given: str, transport: str, suffixes: Sequence[str]) -> str:
        if TRANSPORT.search(given):
            return absolute(given, self._scope)
        wanted = {"auto": suffixes, "raw": suffixes[:1], "compressed": suffixes[1:]}[transport]
        for suffix in wanted:
            if stream + suffix in self._forms[stream]:
                return stream + suffix
        raise SensorError(
            f"{stream + wanted[0]} is not published; there is {', '.join(self._forms[stream])}.",
            "Change camera.transport, or install the image_transport plugins beside the driver.",
        )


def _of_preset(preset: str, streams: list[str], usual: list[str], depth: bool) -> list[str]:
    """A driver's models differ, so a camera is also known by its other stream's name alone."""
    colours, depths = (
        [each for each in streams if each.endswith(tuple(f"/{end}" for end in endings))]
        for endings in topic_names.PRESETS[preset]
    )
    own = depths if depth else [each for each in colours if each in usual and each not in depths]
    others = [each for each in colours if each not in usual] if depth else depths
    return own or [
        each
        for each in usual
        if each not in others and any(topic_names.shared_parts(each, other) for other in others)
    ]


def _pair(colours: list[str], depths: list[str]) -> list[tuple[str, str]]:
    """Give each depth stream its best colour stream, then keep the best depth for each of those."""
    rivals: dict[str, list[str]] = {}
    for depth in depths:
        colour = _only(_best(colours, partial(topic_names.colour_merit, depth)), "camera.rgb")
        rivals.setdefault(colour, []).append(depth)
    return [
        (colour, _only(_best(own, partial(topic_names.depth_merit, colour)), "camera.depth"))
        for colour, own in rivals.items()
    ]


def _only(streams: list[str], key: str) -> str:
    if len(streams) > 1:
        raise SensorError(
            f"Several topics would do equally: {', '.join(streams)}.", f"Name one in {key}."
        )
    return streams[0]


def _best(streams: list[str], merit: Callable[[str], Any]) -> list[str]:
    top = max(map(merit, streams), default=None)
    return [each for each in streams if merit(each) == top]
