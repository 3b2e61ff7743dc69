"""Runs Qwen3-VL's decoder with the canvas as a shared prefix in the KV cache.

This replaces transformers' layer loop to allow fractional positions, in-place cache writes,
cancellation during prefill, skipping the last layer's attention and MLP on the canvas, and batching
several answers on one prefix.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from onecanvas_ros.model import attention
from onecanvas_ros.model.cpu_kernels import limit_cpu_kernels
from onecanvas_ros.model.cuda_graphs import Compiled, CudaGraphCache, paced
from onecanvas_ros.model.layer import Layer
from onecanvas_ros.model.one_row import OneRowLayer
from onecanvas_ros.model.quantization import is_cpu_int8, output_head
from onecanvas_ros.model.tokens import Tokens, text_tokens

PASS_ROWS = 512  # most tokens in one forward pass after the prefix
_GRAPH_ROWS = 1, 4, 16, 32, 64, 128, 256, PASS_ROWS  # CUDA graph sizes; a pass is padded to one
_PREFIX, _UNUSED = -1, -2  # special owners of KV cache slots; sequences are 0, 1, ...
_GRAIN = 64  # the KV cache's capacity is a multiple of this
COMPILED_WIDTH = 1024  # smaller models gain too little to pay for compilation


class Decoder:
    """Holds one prefix, and the tokens of any sequences that follow it.

    It takes ownership of the text layers' weights; see `Layer` for `keep`.
    """

    def __init__(self, network: Any, quantization: str = "none", keep: bool = False) -> None:
        limit_cpu_kernels()
        self.network = network
        self._text = network.model.language_model
        self._like = self._text.norm.weight
        self._device = self._like.device
        self._layers = [Layer(each, self._like, quantization, keep) for each in self._text.layers]
        self._head = output_head(network.lm_head, quantization)
        self._pre_attention: Callable[..., Any] = Layer.pre_attention
        self._post_attention: Callable[..., Any] = Layer.post_attention
        self._graphs = CudaGraphCache(self._device) if self._device.type == "cuda" else None
        # A CPU is faster on blocks that fit its cache; a GPU on a few large kernels. On a GPU the
        # KV cache never shrinks and seldom grows, since reallocation invalidates the CUDA graphs.
        self._block, self._spare = (4096, 2 * PASS_ROWS) if self._graphs else (512, 256)
        self._one_row_layers: list[OneRowLayer] = []
        if is_cpu_int8(quantization, self._device):
            self._one_row_layers = [OneRowLayer(each) for each in self._layers]
            self._block = 360  # FBGEMM works on 120 rows at a time, or on 384 with VNNI
        self._prefix = self._end = 0
        self.release()

    def release(self) -> None:
        if self._graphs:
            self._graphs.clear()
        config = self._text.config
        shape = len(self._layers), 2, config.num_key_value_heads, 0, config.head_dim
        self._kv_cache = self._like.new_empty(shape)
        self._owners = torch.empty(0, dtype=torch.long, device=self._device)

    @torch.inference_mode()
    def warm_up(self, prefix: int, fuse: bool) -> None:
        """Compile and capture CUDA graphs for prefixes up to this long, before any query."""
        if not self._graphs:
            return
        if (
            fuse
            and len(self._like) >= COMPILED_WIDTH
            and self._pre_attention is Layer.pre_attention
        ):
            self._pre_attention, self._post_attention = (
                Compiled(Layer.pre_attention),
                Compiled(Layer.post_attention),
            )
        # Largest first: kernels are tuned for it, and smaller graphs reuse its memory.
        self.prefill(text_tokens(self.network, [0] * prefix, 0), lambda: None)
        for rows in reversed(_GRAPH_ROWS):
            self.rewind()
            self.extend(text_tokens(self.network, [0] * rows, 0), [0] * rows, lambda: None)

    @torch.inference_mode()
    def prefill(self, tokens: Tokens, check: Callable[[], None]) -> None:
        """Fill the KV cache with `tokens` as the new prefix."""
        length, check = len(tokens), paced(check, self._device)
        self._prefix = self._end = 0
        if not self._graphs and self._capacity > length + 2 * self._spare:
            self.release()  # shrink it, since every later pass reads the whole cache
        if self._capacity < length + self._spare // 2:
            self._reserve(length + self._spare)
        self._kv_cache[:, :, :, length : length + attention.GRAIN] = 0
        blocks = [slice(first, first + self._block) for first in range(0, length, self._block)]
        blocks[-1] = slice(blocks[-1].start, length)
        hidden = [tokens.embeddings[rows].clone() for rows in blocks]
        angles = [self._rope(tokens.position_ids[:, rows]) for rows in blocks]
        for index, (layer, cache) in enumerate(zip(self._layers, self._kv_cache, strict=True)):
            queries = []
            for block, rows in enumerate(blocks):
                check()
                query, entries = self._pre_attention(layer, hidden[block], *angles[block])
                cache[:, :, rows] = entries.permute(1, 2, 0, 3)
                queries.append(query)
            if layer is self._layers[-1]:
                break
            attended = attention.causal(torch.cat(queries) if queries[1:] else query, cache)
            for block, rows in enumerate(blocks):
                if not self._graphs:
                    check()
                hidden[block] = self._post_attention(layer, hidden[block], attended[rows])
                if index < len(tokens.deepstack):
                    hidden[block] += tokens.deepstack[index, rows]
        self._prefix = length
        self._owners[:length] = _PREFIX

    @torch.inference_mode()
    def rewind(self) -> None:
        """Drop the tokens after the prefix."""
        self._end = self._prefix
        self._owners[self._end :] = _UNUSED
        self._kv_cache[:, :, :, self._end :] = 0  # masking does not remove NaNs

    @property
    def following(self) -> int:
        """The number of tokens cached after the prefix."""
        return self._end - self._prefix

    @torch.inference_mode()
    def extend(self, tokens: Tokens, owners: list[int], check: Callable[[], None]) -> Tensor:
        """(L, width) hidden states. A token attends to the prefix and to its own sequence."""
        passes = [slice(first, first + PASS_ROWS) for first in range(0, len(tokens), PASS_ROWS)]
        return torch.cat([self._extend(tokens[rows], owners[rows], check) for rows in passes])

    def logits(self, states: Tensor) -> Tensor:
        return self._head(self._text.norm(states)).float()

    @property
    def _capacity(self) -> int:
        return len(self._owners)

    def _reserve(self, needed: int) -> None:
        if needed <= self._capacity:
            return
        # Empty before a prefill, so the old cache is freed before the new one is allocated.
        cache, owners = (
            self._kv_cache[:, :, :, : self._end].clone(),
            self._owners[: self._end].clone(),
        )
        self.release()
        extra = -(-(needed + self.following) // _GRAIN) * _GRAIN - self._end
        self._kv_cache = pad(cache, (0, 0, 0, extra))
        self._owners = pad(owners, (0, extra), value=_UNUSED)

    def _rope(self, position_ids: Tensor) -> list[Tensor]:
        """RoPE cosines and sines, each (L, 1, d)."""
        both = self._text.rotary_emb(self._like, position_ids[:, None])
        return [each[0, :, None].clone(memory_format=torch.contiguous_format) for each in both]

    def _extend(self, tokens: Tokens, owners: list[int], check: Callable[[], None]) -> Tensor:
        check()
        length = len(tokens)
        rows = next(n for n in _GRAPH_ROWS if n >= length) if self._graphs else length
        self._reserve(self._end + rows)
        places = [[*range(self._end, self._end + rows)], owners + [_UNUSED] * (rows - length)]
        features, ids = torch.cat([tokens.embeddings[None], tokens.deepstack]), tokens.position_ids
        if rows > length:
            features, ids = pad(features, (0, 0, 0, rows - length)), pad(ids, (0, rows - length))
        inputs = features, ids, torch.tensor(places, device=self._device)
        if self._graphs:
            states = self._graphs.run(partial(self._forward, lambda: None), *inputs)
        else:
            states = self._forward(check, *inputs)
        self._end += length
        return states[:length].clone()

    def _forward(
        self, check: Callable[[], None], features: Tensor, position_ids: Tensor, places: Tensor
    ) -> Tensor:
        """`features` is embeddings, then DeepStack; `places` is cache slots, then their owners."""
        hidden, (slots, owners) = features[0].clone(), places
        self._owners[slots] = owners
        earlier = torch.arange(self._capacity, device=self._device) <= slots[:, None]
        seen = earlier & ((self._owners == _PREFIX) | (self._owners == owners[:, None]))
        bias = torch.where(seen, 0, -torch.inf).to(hidden.dtype)
        angles = self._rope(position_ids)
        layers: list[Any] = self._layers
        pre_attention, post_attention = self._pre_attention, self._post_attention
        if len(hidden) == 1 and not self._graphs:
            bias = bias[:, : self._end + 1]
            if self._one_row_layers:
                layers = self._one_row_layers
                pre_attention = OneRowLayer.pre_attention
                post_attention = OneRowLayer.post_attention
        for index, (layer, cache) in enumerate(zip(layers, self._kv_cache, strict=True)):
            check()
            query, entries = pre_attention(layer, hidden, *angles)
            cache.index_copy_(2, slots, entries.permute(1, 2, 0, 3))
            hidden = post_attention(layer, hidden, attention.masked(query, cache, bias))
            if index + 1 < len(features):
                hidden += features[index + 1]
        return hidden
