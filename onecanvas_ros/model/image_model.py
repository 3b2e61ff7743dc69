"""Qwen3-VL on one ordinary image, with no canvas: what three-view reasoning runs on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.core.errors import InvalidQueryError, OneCanvasError
from onecanvas_ros.model.decoder import Decoder
from onecanvas_ros.model.generation import Batch, Generation
from onecanvas_ros.model.hub import Source
from onecanvas_ros.model.loading import choose_device, choose_dtype, load_context, load_network
from onecanvas_ros.model.prompt import Prompt
from onecanvas_ros.model.tokens import Tokens, text_tokens


class ImageModel:
    def __init__(self, network: Any, processor: Any, label: str, quantization: str) -> None:
        self.network = network.eval()
        self.decoder = Decoder(network, quantization)
        self.processor = processor
        self.label = label
        stop_ids = network.generation_config.eos_token_id
        self.prompt = Prompt(processor.tokenizer, np.ravel(stop_ids or []).tolist())

    @classmethod
    def load(cls, source: Source, config: ModelConfig) -> "ImageModel":
        device = choose_device(config.device)
        dtype = choose_dtype(config.dtype, device)
        network, processor = load_network(source, device, dtype, config.quantization)
        with load_context(source.folder):
            return cls(network.requires_grad_(False), processor, source.label, config.quantization)

    @torch.inference_mode()
    def encode(self, rgb: np.ndarray) -> Tokens:
        """The image's tokens, at the positions that they have after the prompt's opening."""
        planes = torch.from_numpy(rgb).permute(2, 0, 1)
        try:
            inputs = self.processor.image_processor(
                images=[planes], input_data_format="channels_first", return_tensors="pt"
            ).to(self.network.device)
        except ValueError as error:
            raise InvalidQueryError(f"The image is unusable: {error}.", "Crop it.") from error
        visual = self.network.model.visual
        encoded = visual(inputs.pixel_values, grid_thw=inputs.image_grid_thw)
        grid = (inputs.image_grid_thw[0, 1:] // visual.spatial_merge_size).tolist()
        ids = np.indices((1, *grid)).reshape(3, -1) + len(self.prompt.before_canvas)
        features = torch.stack([encoded.pooler_output, *encoded.deepstack_features])
        return Tokens(features[0], torch.from_numpy(ids).to(features.device).float(), features[1:])

    @torch.inference_mode()
    def write(
        self,
        image: Tokens,
        question: str,
        start: str,
        limit: int,
        check: Callable[[], None],
        on_text: Callable[[str], None] | None,
    ) -> Generation:
        """Generate an answer that begins with `start`. Errors carry the partial text."""
        before = text_tokens(self.network, self.prompt.before_canvas, 0)
        ids = self.prompt.after_canvas(question, marked=False) + self.prompt.opening(start)
        after = text_tokens(self.network, ids, int(image.position_ids.max()) + 1)
        self.decoder.prefill(before.then(image), check)
        batch, generation = Batch(self.decoder), Generation(after, self.prompt, limit)
        try:
            while not generation.done:
                batch.step([generation], check)
                generation.report(on_text)
        except OneCanvasError as error:
            error.partial_text = generation.text
            raise
        return generation
