"""The trained module: the stock text tower and the metric embedding, on packed sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, scaled_dot_product_attention
from transformers import AttentionInterface

from onecanvas_ros.core.errors import ConfigError
from onecanvas_ros.model.canvas_model import CanvasModel

_ATTENTION = "onecanvas_packs"


@dataclass(frozen=True)
class _Span:
    """One pack's rows. The masks are added to attention logits; None is plainly causal."""

    canvas: slice
    questions: slice
    canvas_mask: Tensor | None
    question_mask: Tensor


def _span(first: int, lengths: Sequence[int], log_weights: Tensor | None, like: Tensor) -> _Span:
    """Every question sees the canvas and its own earlier tokens."""
    prefix, end = lengths[0], sum(lengths)
    rows = torch.arange(end, device=like.device)
    owner = torch.repeat_interleave(torch.tensor(lengths, device=like.device))
    bias = like.new_zeros(end)
    if log_weights is not None:
        bias[:prefix] = log_weights

    def mask(queries: slice) -> Tensor:
        keys = slice(queries.stop)
        own = (owner[keys] == 0) | (owner[keys] == owner[queries, None])
        return torch.where(own & (rows[keys] <= rows[queries, None]), bias[keys], -torch.inf)

    return _Span(
        slice(first, first + prefix),
        slice(first + prefix, first + end),
        None if log_weights is None else mask(slice(0, prefix)),
        mask(slice(prefix, end)),
    )


def _attend(
    module: Any, query: Tensor, keys: Tensor, values: Tensor, *_: Any, **options: Any
) -> tuple[Tensor, None]:
    """Attend within each pack, so the canvas needs no mask and cost is linear in the packs."""

    def attend(queries: slice, first: int, mask: Tensor | None) -> Tensor:
        seen = slice(first, queries.stop)
        return scaled_dot_product_attention(
            query[:, :, queries],
            keys[:, :, seen],
            values[:, :, seen],
            attn_mask=mask,
            is_causal=mask is None,
            enable_gqa=True,
        )

    is_last = module.layer_idx == module.config.num_hidden_layers - 1
    outputs = []
    for span in options["spans"]:
        first = span.canvas.start
        if is_last:  # nothing reads the canvas after this layer
            outputs.append(torch.zeros_like(query[:, :, span.canvas], dtype=values.dtype))
        else:
            outputs.append(attend(span.canvas, first, span.canvas_mask))
        outputs.append(attend(span.questions, first, span.question_mask))
    return torch.cat(outputs, dim=2).transpose(1, 2), None


AttentionInterface.register(_ATTENTION, _attend)


class TrainModel(nn.Module):
    """Wraps a model's modules, keeping their Qwen3-VL names.

    With `pinned_ratio`, each pass scales the metric embedding to that fraction of the features'
    mean norm, so that in stage 1 it is neither ignored nor dominant.
    """

    accepts_loss_kwargs = True  # so that the loss is a mean over a whole step's answer tokens
    _no_split_modules = ("Qwen3VLTextDecoderLayer",)

    def __init__(self, model: CanvasModel, pinned_ratio: float = 0.0) -> None:
        super().__init__()
        self.text_config = model.network.config.text_config
        self.text_config._attn_implementation = _ATTENTION
        self.model = nn.ModuleDict({"language_model": model.network.model.language_model})
        self.lm_head = model.network.lm_head
        self.metric = model.metric
        self._image_id = model.prompt.image_id
        self._pinned_ratio = pinned_ratio

    def forward(
        self,
        input_ids: Tensor,
        position_ids: Tensor,
        features: Tensor,
        offsets_m: Tensor,
        lengths: Sequence[Sequence[int]],
        log_weights: Sequence[Tensor | None],
        answer_rows: Tensor,
        labels: Tensor,
        num_items_in_batch: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """The loss, and the logits of the answer tokens."""
        if narrowed := {position_ids.dtype, offsets_m.dtype} - {torch.float32}:
            raise ConfigError(
                f"The launcher casts the canvas's geometry to {narrowed.pop()}, which corrupts it.",
                "Launch with DDP or --use_fsdp, and not with DeepSpeed.",
            )
        text: Any = self.model["language_model"]
        embeddings = text.embed_tokens(input_ids)
        with torch.autocast(embeddings.device.type, enabled=False):
            metric = self.metric(offsets_m)
            if self._pinned_ratio:
                wanted = self._pinned_ratio * features[0].float().norm(dim=1).mean()
                metric = metric * wanted / metric.norm(dim=1).mean()
        features = features.to(embeddings.dtype)
        is_visual = input_ids == self._image_id
        embeddings = embeddings.index_put((is_visual,), features[0] + metric.to(features.dtype))

        spans: list[_Span] = []
        for own, weights in zip(lengths, log_weights, strict=True):
            spans.append(_span(spans[-1].questions.stop if spans else 0, own, weights, embeddings))
        hidden = text(
            inputs_embeds=embeddings[None],
            position_ids=position_ids[:, None],
            visual_pos_masks=is_visual[None],
            deepstack_visual_embeds=list(features[1:]),
            use_cache=False,
            spans=spans,
        ).last_hidden_state[0]
        logits = self.lm_head(hidden[answer_rows]).float()
        total = cross_entropy(logits, labels, reduction="sum")
        count = len(labels) if num_items_in_batch is None else num_items_in_batch
        return {"loss": total / count, "logits": logits}
