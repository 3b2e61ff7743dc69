"""Fingerprints, to check that a resumed run has the same data, model and questions."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from onecanvas_ros.core.errors import RunError
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.model.hub import Source

_BLOCKS, _BLOCK_BYTES = 256, 4096
_MODEL_SUFFIXES = ".safetensors", ".pt", ".json", ".jinja"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def of_files(paths: Iterable[Path]) -> str:
    """Hash file sizes and sampled blocks: fast, and the same for a copy."""
    samples = []
    for path in paths:
        try:
            with path.open("rb") as file:
                size = path.stat().st_size
                for start in range(0, size, max(size // _BLOCKS, _BLOCK_BYTES)):
                    file.seek(start)
                    samples.append(file.read(_BLOCK_BYTES))
        except OSError as error:
            raise RunError(f"Cannot read {path}: {error.strerror}.", "Check its access.") from error
        samples.append(str(size).encode())
    return digest(b"".join(samples))


def of_sources(sources: Iterable[Source]) -> str:
    """Hash hub models by revision, and folders by content, since training may overwrite them."""
    parts = [
        source.label
        if source.repository
        else of_files(sorted(p for p in source.folder.iterdir() if p.suffix in _MODEL_SUFFIXES))
        for source in sources
    ]
    return digest(" ".join(parts).encode())


def of_question(question: Question) -> str:
    """Hash what is asked. The truth and type are left out, so they can be corrected later."""
    origin = question.origin and dataclasses.astuple(question.origin)
    scene = [getattr(question, name, None) for name in ("dataset", "scene", "images")]
    return digest(json.dumps([question.text, question.at_s, origin, scene]).encode())
