"""Checks a recording or a live robot's input, and the machine that is to run the model."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from onecanvas_ros.core.config import Config, ModelConfig
from onecanvas_ros.core.errors import CheckpointError, OneCanvasError, SensorError
from onecanvas_ros.core.records import Frame, Keyframe, TokenLayout
from onecanvas_ros.depth.checkpoints import chosen, is_unavailable_offline, read_depth_checkpoint
from onecanvas_ros.depth.fallback import DepthFallback
from onecanvas_ros.depth.loading import check_poses_can_be_predicted, reconstruction_models
from onecanvas_ros.ingest import video
from onecanvas_ros.ingest.bag import Recording
from onecanvas_ros.ingest.camera.health import camera_figures
from onecanvas_ros.ingest.camera_plan import absolute
from onecanvas_ros.ingest.depth_queue import Estimation
from onecanvas_ros.ingest.messages import TF
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.memory import Memory, archive
from onecanvas_ros.memory.floor import find_floor
from onecanvas_ros.model.checkpoint import missing_package, read_checkpoint
from onecanvas_ros.model.hub import cached, is_folder

_TOLERATED_OUTAGE = 0.2  # share of the time without a usable frame
_STARVED = 0.2  # share of the canvas's patches that have depth


@dataclass
class Report:
    """`problems` stop or spoil answers; `notes` are worth knowing."""

    topics: dict[str, int]
    seconds: float
    problems: list[OneCanvasError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cameras: dict[str, dict[str, object]] = field(default_factory=dict)
    floor_height: float | None = None  # in the fixed frame

    def add(self, problem: OneCanvasError) -> None:
        """Add a problem, unless one with the same remedy already stands for it."""
        if all(each.remedy != problem.remedy for each in self.problems):
            self.problems.append(problem)


class _NoEstimator:
    """Stands in for the depth model, so that all else about a colour camera can be checked."""

    label, views = "no model", 1

    def estimate(self, views: Sequence[Frame]) -> np.ndarray:
        return np.ones((1, 1), np.float32)


def trial_ingest(config: Config) -> Ingest:
    """Ingest into a memory that no model will read, and with no depth model either."""
    fallback = DepthFallback(Config(depth={"refine_scale": False}), _NoEstimator())
    return Ingest(Memory(config, TokenLayout()), Estimation(fallback))


def examine_recording(source: Path, config: Config, on_progress: Callable[[float], None]) -> Report:
    """Read every message, and put the cameras' through ingest."""
    if archive.is_saved_memory(source):
        keyframes, place = archive.read(source, trial_ingest(config).memory)
        report = Report(
            {}, 0.0, notes=[f"This is a whole saved memory of {len(keyframes)} frames."]
        )
        report.notes += ["Its geometry had not been checked."] * (not place.geometry_checked)
        _examine_canvas(report, keyframes)
        _examine_floor(report, keyframes)
        examine_machine(report, config.model)
        return report
    if video.is_footage(source):
        return _examine_footage(source, config)
    ingest, counted = trial_ingest(config), Counter[str]()
    with Recording(source) as recording:
        ingest.discover(recording.types, recording.encodings)
        elapsed_s, duration_s = 0.0, max(recording.duration_s, 1e-9)
        for elapsed_s, packet in recording.packets(recording.types):
            counted[packet.topic] += 1
            ingest.feed(packet, elapsed_s)
            on_progress(elapsed_s / duration_s)
        ingest.advance(elapsed_s, final=True)
        topics = {name: counted[absolute(name)] for name in sorted(recording.counts)}
        report = Report(topics, recording.duration_s, [*recording.problems])
    examine_ingest(report, ingest, elapsed_s)
    if TF not in recording.types.values() and not ingest.cameras:
        report.add(SensorError("The recording has no TF.", "Record /tf and /tf_static too."))
    examine_machine(report, config.model)
    return report


def _examine_footage(source: Path, config: Config) -> Report:
    count = len(video.read(source, config.memory.max_frames))
    note = f"{count} of its images would be used, with estimated depth, lenses and poses."
    report = Report({}, 0.0, notes=[note])
    try:
        check_poses_can_be_predicted()
    except OneCanvasError as error:
        report.add(error)
    for name in reconstruction_models(config):
        _examine_depth_model(report, name, needed=True, sole=True)
    examine_machine(report, config.model)
    return report


def _examine_depth(report: Report, ingest: Ingest) -> None:
    measured = False
    for feed in ingest.cameras.values():
        plan, stats = feed.plan, feed.stats
        arrived = any(stats.received[each] for each in plan.depths)
        measured |= arrived
        if not arrived:
            if stats.estimating:
                advice = " If the camera measures depth, enable that or name it in camera.depth."
                report.notes.append(
                    f"{feed.missing_depth()}, so depth will be estimated, and lengths will be less "
                    f"exact.{'' if feed.ignores_depth else advice}"
                )
        elif stats.estimated:
            failure = feed.cloud_failure or SensorError(
                f"{plan.depth} fell silent.", "Check the depth stream's driver, cable and QoS."
            )
            gaps = SensorError(
                f"{failure.cause.removesuffix('.')}, so depth will be estimated for "
                f"{stats.estimated} of {stats.kept} keyframes.",
                failure.remedy,
            )
            if stats.estimated > _TOLERATED_OUTAGE * stats.kept:
                report.add(plan.addressed(gaps))
            else:
                report.notes.append(gaps.cause)
    if ingest.config.depth.fallback:
        needed = any(feed.stats.estimated for feed in ingest.cameras.values())
        _examine_depth_model(report, chosen(ingest.config.depth.model), needed, not measured)


def _examine_depth_model(report: Report, name: str, needed: bool, sole: bool) -> None:
    """`needed`: some frames lack depth. `sole`: no sensor gives any."""
    if is_folder(name):
        try:
            read_depth_checkpoint(name)
        except OneCanvasError as error:
            report.add(error)
    elif needed and sole and is_unavailable_offline(name):
        report.add(
            CheckpointError(
                f"No depth is measured, and the depth model {name} is not in Hugging Face's cache, "
                "nor can it be fetched: the hub is set offline.",
                "Run once with a network and with HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE unset, "
                "or copy the model from another machine and name its folder in the depth settings.",
            )
        )
    elif needed and not cached(name):
        report.notes.append(
            f"The depth model {name} is fetched from Hugging Face on first use, or by 'onecanvas "
            "fetch'. Without it, frames that lack depth are not remembered."
        )


def _examine_canvas(report: Report, keyframes: Sequence[Keyframe]) -> None:
    tokens = np.concatenate([np.isfinite(each.points_m[:, 0]) for each in keyframes])
    if tokens.mean() < _STARVED:
        report.add(
            SensorError(
                f"The canvas is starved: {tokens.sum()} of its {len(tokens)} patches have depth.",
                "Check that the scene is within the sensor's range and camera.max_depth_m, and "
                "that a lidar's beams cover the camera's view.",
            )
        )


def _examine_floor(report: Report, keyframes: Sequence[Keyframe]) -> None:
    # Without a sensor, the depth here is a stand-in's.
    floor = find_floor([each for each in keyframes if not each.estimated] or keyframes[-1:])
    if not floor:
        report.notes.append(
            "No floor has been seen, and TF does not tell where it is, so there will be no goals "
            "and no heights. Give the camera a view of the floor, or set depth.base_height_m."
        )
        return
    report.floor_height = floor.height_m
    how = "as the depth shows" if floor.is_seen else "by the base frame; the depth shows none"
    below_m = keyframes[-1].fixed_from_camera[2, 3] - floor.height_m
    report.notes.append(
        f"The floor is at z = {round(floor.height_m, 2) + 0.0:.2f} m, {below_m:.2f} m below the "
        f"camera, {how}."
    )


def message_counts(ingest: Ingest) -> dict[str, int]:
    stats = [ingest.tf_stats, *(feed.stats for feed in ingest.cameras.values())]
    return {topic: max(each.received[topic] for each in stats) for topic in ingest.topics()}


def examine_live(report: Report, ingest: Ingest, now_s: float) -> None:
    for feed in ingest.cameras.values():
        if not feed.plan.depth:  # after a short listen, it would still be waiting for one
            feed.do_without_depth()
    ingest.advance(now_s)
    examine_ingest(report, ingest, now_s)


def examine_ingest(report: Report, ingest: Ingest, now_s: float) -> None:
    for problem in ingest.problems(now_s):
        report.add(problem)
    geometry = ingest.geometry
    if fault := geometry.fault or geometry.past_fault:
        report.add(fault)
    for name, corrected in geometry.corrected.items():
        # A correction that has not made the views agree is no advice.
        if name in ingest.cameras and not (geometry.fault or geometry.is_doubtful(name)):
            report.add(corrected)
    for name, feed in ingest.cameras.items():
        report.cameras[name] = camera_figures(feed, ingest.geometry.agreement(name))
        if geometry.is_doubtful(name) and not geometry.fault:
            cause = (
                f"The views of the camera {name!r} agree poorly, and no usual mistake explains it."
            )
            report.add(SensorError(cause, "Check its calibration, its settings and the odometry."))
        for reason, error in feed.stats.errors.items():
            outage_s = feed.stats.outage_s[reason]
            cause = f"{feed.stats.drops[reason]} frames were dropped as {reason}: {error.cause}"
            if outage_s > _TOLERATED_OUTAGE * report.seconds:
                lasting = SensorError(f"For {outage_s:.0f} s in all, {cause}", error.remedy)
                report.add(feed.plan.addressed(lasting))
            elif feed.stats.kept:
                report.notes.append(cause)
    if ingest.memory.keyframes:
        try:
            origin = ingest.robot_origin(stamp_ns := ingest.newest_ns(), now_s)
            position = ", ".join(f"{each:.2f}" for each in origin.position_m)
            report.notes.append(
                f"The robot origin is ({position}) m in {ingest.poses.fixed!r}, with heading "
                f"{origin.yaw_rad:.2f} rad."
            )
            ingest.require_usable(stamp_ns, now_s)
            _examine_canvas(report, ingest.memory.select_from(origin, stamp_ns=stamp_ns).keyframes)
        except OneCanvasError as error:
            report.add(error)
        _examine_floor(report, ingest.memory.keyframes)
    elif not report.problems:
        report.add(SensorError("No frame was accepted.", "Check for longer, with the camera on."))
    _examine_depth(report, ingest)
    if ingest.jumps:
        jumped = SensorError(
            f"Odometry jumps or restarts, which sets the memory aside. Count: {ingest.jumps}.",
            "Check its driver. For a robot faster than 10 m/s, raise frames.max_speed_m_s.",
        )
        report.add(jumped)
    report.notes += [
        f"{each} Earlier frames were set aside, to rejoin if they fit."
        for each in dict.fromkeys(geometry.breaks)
    ]
    if ingest.rewinds:
        report.notes.append(f"Time ran backwards {ingest.rewinds} times, which clears the memory.")
    report.notes += [
        *ingest.geometry.doubts(),
        *ingest.notices,
        *map(str, ingest.tf_stats.errors.values()),
    ]


def examine_machine(report: Report, config: ModelConfig) -> None:
    """Look at the GPU and the model without importing PyTorch or downloading anything."""
    if any(Path(each).exists() for each in ("/dev/nvidiactl", "/dev/nvmap", "/dev/dxg")):
        report.notes.append("An NVIDIA driver is present.")
    elif config.device.startswith("cuda"):
        report.add(
            OneCanvasError(
                f"model.device is {config.device}, but there is no NVIDIA driver.",
                "Install the driver, or set model.device=auto.",
            )
        )
    elif config.quantization == "fp8":
        report.add(
            OneCanvasError(
                "model.quantization is fp8, but there is no NVIDIA driver.",
                "Install the driver, or set model.quantization=int8.",
            )
        )
    elif not config.is_none:
        report.notes.append(
            "There is no NVIDIA driver, so the model would run on the CPU, slowly. With the model "
            "none, answers are measured, which needs no GPU."
        )
    if missing := missing_package(config.quantization):
        report.add(missing)

    if config.is_none:
        report.notes.append(
            "Answers are measured. 'onecanvas fetch' downloads the models for that."
        )
    elif all(is_folder(name) for name in (config.name, *config.adapters)):
        try:
            report.notes.append(f"The settings of {read_checkpoint(config).label} are usable.")
        except OneCanvasError as error:
            report.add(error)
    elif not cached(config.name):
        report.notes.append(
            f"The model {config.name} is fetched from Hugging Face on first use, or by 'onecanvas "
            f"fetch'. The home folder has {shutil.disk_usage(Path.home()).free / 1e9:.0f} GB free."
        )
