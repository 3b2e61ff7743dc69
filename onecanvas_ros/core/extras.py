"""Checks for the pip extras that some commands need."""

import sys
from importlib.util import find_spec

from onecanvas_ros.core.errors import OneCanvasError

PIP = f"{sys.executable} -m pip"  # on a robot, no environment is active
# The modules that each extra of setup.py provides.
EXTRAS = {"train": ("datasets", "tensorboard", "trl"), "benchmarks": ("pyarrow",), "mcp": ("mcp",)}


def require_extra(extra: str, purpose: str) -> None:
    """Raise with the install command if the extra is missing. Imports none of its modules."""
    # A data folder named "datasets" on sys.path is found too, as a package with no origin.
    missing = [name for name in EXTRAS[extra] if not ((spec := find_spec(name)) and spec.origin)]
    if missing:
        raise OneCanvasError(
            f"{purpose} needs the {extra!r} extra (missing: {', '.join(missing)}).",
            f"In the onecanvas_ros folder, run: {PIP} install '.[{extra}]'",
        )
