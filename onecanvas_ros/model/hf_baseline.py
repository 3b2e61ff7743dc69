"""The stock transformers pipeline on the same weights, as a baseline for benchmarks."""

from collections.abc import Sequence

import numpy as np
import torch

from onecanvas_ros.model.canvas_model import CanvasModel


@torch.inference_mode()
def stock_answer(
    model: CanvasModel, images: Sequence[np.ndarray], question: str, new_tokens: int
) -> str:
    """Processor plus `generate`: every image is resized, encoded and prefilled for the question."""
    content = [*({"type": "image"} for _ in images), {"type": "text", "text": question}]
    prompt = model.processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
    )
    inputs = model.processor(text=[prompt], images=list(images), return_tensors="pt")
    ids = model.network.generate(
        **inputs.to(model.network.device),
        do_sample=False,
        min_new_tokens=new_tokens,
        max_new_tokens=new_tokens,
    )
    return model.prompt.text(ids[0, -new_tokens:].tolist())
