"""Qwen3-VL as a canvas model: it encodes keyframes, prefills a canvas and answers behind it."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onecanvas_ros.core.records import Keyframe, KeyframeImages, TokenLayout
from onecanvas_ros.memory.canvas.placement import Canvas
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.gpu import device_error, is_out_of_memory
from onecanvas_ros.model.metric_embedding import MetricEmbedding
from onecanvas_ros.model.prompt import Prompt
from onecanvas_ros.model.question_templates import QuestionTemplates
from onecanvas_ros.model.tokens import Tokens, text_tokens


@contextmanager
def plain_memory_errors() -> Iterator[None]:
    """Turn every way of running out of memory into `MemoryError`, and name a GPU's faults."""
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            detail = str(error).partition("\n")[0]
            plain = "the GPU could not allocate more." if "NVML_SUCCESS" in detail else detail
            raise MemoryError(plain) from None
        if fault := device_error(error):
            raise fault from error
        raise


def release_device_memory() -> None:
    """Hand the GPU memory that PyTorch holds in reserve back to other programs."""
    torch.cuda.empty_cache()


def patches(processor: Any, images: Sequence[np.ndarray]) -> Any:
    """`pixel_values` and `image_grid_thw` of images that already have the tower's size."""
    planes = [torch.from_numpy(each).permute(2, 0, 1) for each in images]
    return processor.image_processor(images=planes, do_resize=False, return_tensors="pt")


class CanvasModel:
    """A network with its metric embedding, each keyframe's features and one cached canvas."""

    decoder: Decoder  # only in a model that is to answer, not in one that is to be trained

    def __init__(
        self,
        network: Any,
        processor: Any,
        metric: MetricEmbedding,
        layout: TokenLayout,
        label: str,
        templates: QuestionTemplates | None = None,
    ) -> None:
        self.network = network
        self.processor = processor
        self.layout = layout
        self.label = label
        self.metric = metric.to(network.device)
        stop_ids = network.generation_config.eos_token_id
        self.prompt = Prompt(processor.tokenizer, np.ravel(stop_ids or []).tolist(), templates)
        self.canvas: Canvas | None = None  # the one that the decoder holds, whole
        self.presence: dict[str, float] = {}  # on that canvas: a question's chance of "no"
        # (1 + D, cells, width) for each keyframe, freed when the keyframe is forgotten.
        self._features: weakref.WeakKeyDictionary[KeyframeImages, Tensor] = (
            weakref.WeakKeyDictionary()
        )

    def is_encoded(self, keyframe: Keyframe) -> bool:
        return keyframe.photo in self._features

    @torch.inference_mode()
    def features(self, keyframe: Keyframe) -> Tensor:
        """Main and DeepStack features, (1 + D, cells, width). The vision tower runs once."""
        if not self.is_encoded(keyframe):
            inputs = patches(self.processor, [keyframe.photo.image]).to(self.network.device)
            seen = self.network.model.visual(inputs.pixel_values, grid_thw=inputs.image_grid_thw)
            self._features[keyframe.photo] = torch.stack(
                [seen.pooler_output, *seen.deepstack_features]
            )
            self.synchronize()
        return self._features[keyframe.photo]

    def encode(self, canvas: Canvas, check: Callable[[], None]) -> None:
        for keyframe in canvas.keyframes:
            check()
            self.features(keyframe)

    def drop_cache(self) -> None:
        self.canvas = None
        self.decoder.release()
        release_device_memory()

    @torch.inference_mode()
    def prefill(self, canvas: Canvas, check: Callable[[], None]) -> None:
        self.canvas, self.presence = None, {}  # until the cache is whole again
        self.decoder.prefill(self.prefix_tokens(canvas), check)
        self.synchronize()
        self.canvas = canvas

    def synchronize(self) -> None:
        """Wait for the GPU, so that work is timed, and fails, where it was asked for."""
        if self.network.device.type == "cuda":
            torch.cuda.synchronize(self.network.device)

    def prefix_tokens(self, canvas: Canvas) -> Tokens:
        """The opening of the prompt, then the canvas, whose ids are not offset by it."""
        opening = text_tokens(self.network, self.prompt.before_canvas, 0)
        visual = self._visual(canvas, np.arange(len(canvas)))
        ids = torch.from_numpy(canvas.position_ids).to(visual.device)
        return opening.then(Tokens(visual[0], ids, visual[1:]))

    @torch.inference_mode()
    def question_tokens(self, canvas: Canvas, question: str, marks: Sequence[int]) -> Tokens:
        """The rest of the prompt. A mark copies its canvas token but keeps its text position."""
        ids = self.prompt.after_canvas(question, marked=bool(marks))
        text = text_tokens(self.network, ids, self.prompt.text_start(canvas))
        if not marks:
            return text
        visual = self._visual(canvas.whole, np.array(marks))
        merged = visual.new_zeros((len(visual), *text.embeddings.shape))
        merged[0] = text.embeddings
        merged[:, [row for row, each in enumerate(ids) if each == self.prompt.image_id]] = visual
        return Tokens(merged[0], text.position_ids, merged[1:])

    def _visual(self, canvas: Canvas, tokens: np.ndarray) -> Tensor:
        """(1 + D, N, width) for canvas tokens; only the main feature gets the metric embedding."""
        frames, order = np.unique(canvas.frame_index[tokens], return_inverse=True)
        features = [self.features(canvas.keyframes[each]) for each in frames]
        firsts = np.cumsum([0, *(each.shape[1] for each in features)])
        rows = torch.from_numpy(firsts[order] + canvas.cell_index[tokens])
        visual = torch.cat(features, dim=1).index_select(1, rows.to(features[0].device))
        offsets_m = torch.from_numpy(canvas.offsets_m[tokens]).to(visual.device, torch.float32)
        visual[0] += self.metric(offsets_m).to(visual.dtype)
        return visual
