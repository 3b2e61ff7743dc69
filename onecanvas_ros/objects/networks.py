"""What the detectors and the crop classifier share: loading, errors, and embeddings of names."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import CheckpointError, InvalidQueryError, OutOfMemoryError
from onecanvas_ros.core.records import KeyframeImages
from onecanvas_ros.model import hub, memory_check
from onecanvas_ros.model.canvas_model import plain_memory_errors
from onecanvas_ros.model.loading import (
    choose_device,
    choose_dtype,
    load_context,
    refuse_mismatched_keys,
)
from onecanvas_ros.objects.disk_cache import Arrays, DiskCache

_log = logging.getLogger(__name__)
_KEPT_NAMES = 4096
_BATCH = 32
_CACHE_VERSION = 1  # raise it when a result is computed differently
_VOCABULARIES = DiskCache("vocabularies", 100)


def read_config(name: str, setting: str, *model_types: str) -> tuple[hub.Source, Any]:
    """A model's small files, and its config, which must be of one of the types if any are given."""
    with hub.fetching(setting):
        source = hub.locate(name)
    with load_context(source.folder), _quietly():
        hf_config = transformers.AutoConfig.from_pretrained(source.folder, trust_remote_code=False)
    if model_types and hf_config.model_type not in model_types:
        raise CheckpointError(
            f"{source.name} is a {hf_config.model_type!r} model.",
            f"Set {setting} to a {model_types[0]!r} model, or to none.",
        )
    return source, hf_config


class Network:
    """A transformers model, whose weights are fetched and loaded when they are first needed."""

    _auto: str  # the class that loads it
    _setting: str
    _auto_processor = "AutoProcessor"

    def __init__(self, source: hub.Source, config: Config) -> None:
        self.source = source
        self._device = choose_device(config.model.device)
        self._dtype = choose_dtype(config.model.dtype, self._device)
        self._disk = DiskCache("frames", config.locate.cache_mb)

    @cached_property
    def _processor(self) -> Any:
        with load_context(self.source.folder), _quietly():
            return getattr(transformers, self._auto_processor).from_pretrained(
                self.source.folder, trust_remote_code=False
            )

    @cached_property
    def _identity(self) -> bytes:
        """Of all but the input that its results depend on."""
        self.fetch()
        files = sorted(each for each in self.source.folder.iterdir() if each.is_file())
        stats = [(each.name, each.stat().st_size, each.stat().st_mtime_ns) for each in files]
        return repr(
            (type(self).__name__, _CACHE_VERSION, self.source.label, stats, self._dtype)
        ).encode()

    def _recall(self, photo: KeyframeImages, what: object, compute: Callable[[], Arrays]) -> Arrays:
        key = self._identity + repr(what).encode() + photo.jpeg
        return self._disk.recall(key, compute)

    def fetch(self) -> None:
        with hub.fetching(self._setting):
            self.source.fetch_weights()

    @cached_property
    def _network(self) -> Any:
        self.fetch()
        _log.info("Loading %s on %s", self.source.label, self._device)
        with load_context(self.source.folder), _quietly():
            network, report = getattr(transformers, self._auto).from_pretrained(
                self.source.folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
                **self._options(),
            )
            refuse_mismatched_keys(self.source, "lacks", report["missing_keys"])
            memory_check.LOADED[network.to(self._device)] = self._setting
            return network.eval().requires_grad_(False)

    def _options(self) -> dict[str, Any]:
        return {}

    def load(self) -> None:
        _ = self._network, self._processor

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with plain_memory_errors(), torch.no_grad():
                yield
        except MemoryError as error:
            raise OutOfMemoryError(
                f"Memory ran out in {self.source.name}: {error}",
                f"Free memory on the device, or set {self._setting} to a smaller model.",
            ) from None
        except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise CheckpointError(
                f"{self.source.name} failed on a frame ({repr(error)[:300]}).",
                f"Check that its files belong together, or set {self._setting} to another.",
            ) from error

    def _autocast(self) -> Any:
        """For the encoders. The heads stay in float32, since bfloat16 visibly rounds boxes."""
        return torch.autocast(self._device.type, torch.bfloat16, self._dtype == torch.bfloat16)

    def _tokens(self, texts: list[str], max_tokens: int, remedy: str, **options: Any) -> Any:
        tokens = self._processor.tokenizer(texts, split_special_tokens=True, verbose=False)
        for text, ids in zip(texts, tokens.input_ids, strict=True):
            if len(ids) > max_tokens:
                raise InvalidQueryError(
                    f"{text!r} takes {len(ids)} tokens, and {self.source.name} reads {max_tokens}.",
                    remedy,
                )
        return self._processor.tokenizer(
            texts, split_special_tokens=True, return_tensors="pt", **{"padding": True, **options}
        ).to(self._device)


class TwoTowers(Network):
    """An `Embedder`. A long list of names, such as the vocabulary, is cached on the disk."""

    @cached_property
    def _names(self) -> dict[str, np.ndarray]:
        return {}

    def embed(self, names: Sequence[str]) -> np.ndarray:
        known = self._names
        if new := [each for each in dict.fromkeys(names) if each not in known]:
            disk = _VOCABULARIES if len(new) > 2 * _BATCH else self._disk
            key = self._identity + repr(new).encode()
            (rows,) = disk.recall(key, lambda: (self._computed(new),))
            known.update(zip(new, rows, strict=True))
        rows = np.array([known[each] for each in names])
        while len(known) > _KEPT_NAMES:
            known.popitem()  # the newest, since the vocabulary came first
        return rows

    def _text_features(self, names: list[str]) -> Any:
        raise NotImplementedError

    def _computed(self, names: list[str]) -> np.ndarray:
        with self._running(), self._autocast():
            rows = [
                self._text_features(names[at : at + _BATCH]) for at in range(0, len(names), _BATCH)
            ]
        unit = torch.nn.functional.normalize(torch.cat(rows).float(), dim=1)
        return torch.nn.functional.pad(unit, (0, 1), value=1).cpu().numpy()  # 1 multiplies the bias


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence transformers' harmless warnings about unused weights and token ids."""
    usual = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(usual)
