"""Attention with the fastest kernel for the device, without a canvas-sized mask.

A query is (L, heads, d), a KV cache (2, KV heads, T, d), and a result (L, heads * d).
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad, scaled_dot_product_attention

_CPU_ROWS, _CPU_SCORES = 256, 3_000_000  # block sizes that fit in the CPU cache
_FEW_ROWS = 64
GRAIN = 256  # cuDNN takes 45 ms to plan each new length, so GPU lengths round up to this


def causal(query: Tensor, cache: Tensor) -> Tensor:
    """Causal attention over the first L cached tokens. The next `GRAIN` must be finite."""
    length = len(query)
    if _is_cpu_bfloat16(query):
        return _causal_matmul(_grouped(query, cache), *cache[:, :, :length])
    if query.is_cuda:
        query = pad(query, (0, 0, 0, 0, 0, -length % GRAIN))
    cache = cache[:, :, : len(query)]
    if query.is_cuda and query.dtype == torch.float32:  # that kernel lacks grouped-query attention
        cache = cache.repeat_interleave(query.shape[1] // cache.shape[1], dim=1)
    return _fused(query, cache, None)[:length]


def masked(query: Tensor, cache: Tensor, bias: Tensor) -> Tensor:
    """Attention with an additive (L, T) `bias`: 0 where a token may attend, else -inf."""
    if query.is_cpu and len(query) == 1:
        return _one_row_on_cpu(query[0], cache, bias)
    if len(query) == 1 and _has_one_row_kernel(query):
        return _fused(query, cache, bias)
    grouped, (keys, values) = _grouped(query, cache), cache
    # With so few rows, a fused kernel would leave most of the GPU idle.
    if _is_cpu_bfloat16(query) or (query.is_cuda and len(query) <= _FEW_ROWS):
        return _rows(_matmul_attention(grouped, keys, values, bias))
    # Fold each group of query heads into rows of one head, so the KV cache is read once.
    rows, bias = grouped.flatten(1, 2)[None], bias.repeat(grouped.shape[1], 1)
    output = scaled_dot_product_attention(rows, keys[None], values[None], bias)
    return _rows(output[0].unflatten(1, grouped.shape[1:3]))


def _one_row_on_cpu(query: Tensor, cache: Tensor, bias: Tensor) -> Tensor:
    """Reads the cache in place, twice as fast as kernels that repack it for many rows.

    `bias` may cover only the first keys; the others are then left out.
    """
    (_, kv_heads, capacity, width), length = cache.shape, bias.shape[1]
    keys, grouped = cache[0, :, :length], query.float().view(kv_heads, -1, width).mT
    if keys.dtype == torch.float32:
        scores = torch.bmm(keys, grouped)
    else:
        one = torch.empty(length, width)  # a head at a time stays in the CPU cache
        scores = torch.stack([one.copy_(each) @ grouped[head] for head, each in enumerate(keys)])
    shares = torch.add(bias, scores.mT.reshape(-1, length), alpha=width**-0.5).softmax(dim=1)
    slots, firsts = _value_slots(len(query), kv_heads, capacity, length)
    values, shares = cache[1].flatten(0, 1), shares.view(-1).to(cache.dtype)
    return embedding_bag(slots, values, firsts, mode="sum", per_sample_weights=shares).view(1, -1)


@lru_cache(maxsize=1)  # the same for every layer
def _value_slots(heads: int, kv_heads: int, capacity: int, length: int) -> tuple[Tensor, Tensor]:
    """The rows of the flattened values that each query head reads, and where each head begins."""
    head = torch.arange(heads)
    slots = (head // (heads // kv_heads) * capacity)[:, None] + torch.arange(length)
    return slots.flatten(), head * length


def _has_one_row_kernel(query: Tensor) -> bool:
    """Whether PyTorch uses cuDNN's single-query kernel, as it does on Hopper GPUs."""
    is_bfloat16 = query.is_cuda and query.dtype == torch.bfloat16
    return is_bfloat16 and torch.cuda.get_device_capability(query.device)[0] == 9


def _is_cpu_bfloat16(query: Tensor) -> bool:
    """In that case, plain matmuls are two to three times as fast as the fused kernel."""
    return query.is_cpu and query.dtype == torch.bfloat16


def _grouped(query: Tensor, cache: Tensor) -> Tensor:
    """The query as (KV heads, query heads per KV head, L, d)."""
    return query.unflatten(1, (cache.shape[1], -1)).permute(1, 2, 0, 3)


def _rows(grouped: Tensor) -> Tensor:
    return grouped.permute(2, 0, 1, 3).flatten(1)


def _fused(query: Tensor, cache: Tensor, bias: Tensor | None) -> Tensor:
    keys, values = cache[:, None]
    shared = query.shape[1] != cache.shape[1]
    output = scaled_dot_product_attention(
        query.transpose(0, 1)[None], keys, values, bias, is_causal=bias is None, enable_gqa=shared
    )
    return output[0].transpose(0, 1).flatten(1)


def _causal_matmul(grouped: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    output, (_, group_size, length, _) = torch.empty_like(grouped), grouped.shape
    future = torch.full((_CPU_ROWS, _CPU_ROWS), -torch.inf, dtype=grouped.dtype).triu(1)
    for first in range(0, length, _CPU_ROWS):
        end = min(first + _CPU_ROWS, length)
        heads = max(_CPU_SCORES // (group_size * _CPU_ROWS * end), 1)
        for head in range(0, len(keys), heads):
            own, rows = slice(head, head + heads), end - first
            output[own, :, first:end] = _matmul_attention(
                grouped[own, :, first:end], keys[own, :end], values[own, :end], future[:rows, :rows]
            )
    return _rows(output)


def _matmul_attention(grouped: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """On a CPU, `bias` may cover only the last keys."""
    query, scale = grouped.flatten(1, 2), grouped.shape[3] ** -0.5

    def biased(scores: Tensor) -> Tensor:
        scores.unflatten(1, grouped.shape[1:3])[..., -bias.shape[1] :].add_(bias)
        return scores

    if query.is_cuda:
        scores = torch.bmm(query, keys.mT, out_dtype=torch.float32)
        scores = (
            bias.float().add(scores.unflatten(1, grouped.shape[1:3]), alpha=scale).flatten(1, 2)
        )
    else:
        # CPU matmul rounds to bfloat16, too coarse for large scores. A second matmul subtracts each
        # row's maximum before rounding, which keeps the top scores precise.
        scores = biased(query @ keys.mT)
        scores.copy_(scores.amax(dim=2, keepdim=True))
        biased(scores.baddbmm_(query, keys.mT, beta=-scale, alpha=scale))
    return (scores.softmax(dim=2).to(values.dtype) @ values).view(grouped.shape)
