"""Failures that users can act on. Each states its cause and its remedy."""

import logging
import re
from enum import IntEnum

_log = logging.getLogger(__name__)


class Code(IntEnum):
    """The error codes of Answer.msg."""

    NONE = 0
    INVALID_QUERY = 1
    NOT_ACTIVE = 2
    BUSY = 3
    TF_ERROR = 4
    NO_FRAMES = 5
    STALE_FRAMES = 6
    TIMEOUT = 7
    CANCELED = 8
    OUT_OF_MEMORY = 9
    INTERNAL = 10
    BAD_GEOMETRY = 11
    NOT_MEASURABLE = 12
    NO_MODEL = 13


class OneCanvasError(Exception):
    """Base of every error that the package raises on purpose."""

    code = Code.INTERNAL
    partial_text = ""  # what had been generated when a query was stopped

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"

    def as_json(self) -> dict[str, str]:
        return {"code": self.code.name, "cause": self.cause, "remedy": self.remedy}


class ConfigError(OneCanvasError):
    """A setting is unknown or has an unusable value."""


class CheckpointError(OneCanvasError):
    """A model cannot be fetched, or cannot be run as it was trained."""

    code = Code.NO_MODEL


class DownloadError(CheckpointError):
    """A model is neither cached nor within reach."""


class DeviceError(OneCanvasError):
    """A GPU has failed, or the installed PyTorch cannot use it."""


class RecordingError(OneCanvasError):
    """A recording cannot be read, wholly or in part."""


class StorageError(OneCanvasError):
    """A memory cannot be saved or loaded."""


class DatasetError(OneCanvasError):
    """Questions, predictions or a scene are absent or unusable."""


class RunError(OneCanvasError):
    """An evaluation cannot be written, resumed or read."""


class SensorError(OneCanvasError):
    """Sensor input is absent or unusable. Dropped frames are counted under `reason`."""

    code = Code.NO_FRAMES

    def __init__(self, cause: str, remedy: str, reason: str = "invalid_frame") -> None:
        super().__init__(cause, remedy)
        self.reason = reason


class TransformError(SensorError):
    code = Code.TF_ERROR

    def __init__(self, cause: str, remedy: str, reason: str = "no_transform") -> None:
        super().__init__(cause, remedy, reason)


class InvalidQueryError(OneCanvasError):
    code = Code.INVALID_QUERY


class NotMeasurableError(InvalidQueryError):
    """A question that depth and a detector cannot answer."""

    code = Code.NOT_MEASURABLE

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(
            cause,
            remedy
            or "What can be measured: a thing's distance, direction, size and height, the distance "
            "between two, which is nearest, how many there are, whether there is one, what lies "
            "on one side, when and where a thing was last seen, and what has changed.",
        )


class NotActiveError(OneCanvasError):
    code = Code.NOT_ACTIVE


class BusyError(OneCanvasError):
    code = Code.BUSY


class NoFramesError(OneCanvasError):
    code = Code.NO_FRAMES


class StaleFramesError(OneCanvasError):
    code = Code.STALE_FRAMES


class DeadlineError(OneCanvasError):
    code = Code.TIMEOUT

    def __init__(self, timeout_s: float, remedy: str = "") -> None:
        super().__init__(
            f"No answer within the timeout of {timeout_s:g} s.",
            remedy or "Raise the query's timeout or query.timeout_s, or lower memory.max_frames.",
        )


class CanceledError(OneCanvasError):
    code = Code.CANCELED

    def __init__(self, cause: str = "The query was canceled.") -> None:
        super().__init__(cause, "Ask again if the answer is still needed.")


class OutOfMemoryError(OneCanvasError):
    code = Code.OUT_OF_MEMORY


class GeometryError(OneCanvasError):
    code = Code.BAD_GEOMETRY


def as_user_error(error: Exception) -> OneCanvasError:
    """Pass a deliberate error through; log any other and report it as internal."""
    if isinstance(error, OneCanvasError):
        return error
    if isinstance(error, ImportError | OSError) and re.search(
        r"lib(cu|nv|nccl)\S*\.so", str(error)
    ):
        return DeviceError(
            f"PyTorch lacks one of NVIDIA's libraries ({error}).",
            "Install it. On a Jetson, docs/onboard.md shows how to add cuDSS.",
        )
    _log.error("Unexpected failure", exc_info=error)
    return OneCanvasError(
        f"Unexpected failure: {error!r}.", "Try again, and report it with the node's log."
    )
