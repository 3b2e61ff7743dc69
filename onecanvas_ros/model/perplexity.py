"""What each quantization costs a language model with real weights, for `bench perplexity`.

Trained weights and activations have outliers that random weights and `demo` lack.
"""

import copy
import math
from pydoc_data.topics import topics
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer

from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.model.cpu_kernels import limit_cpu_kernels
from onecanvas_ros.model.hub import locate
from onecanvas_ros.model.loading import choose_device, choose_dtype, load_context
from onecanvas_ros.model.quantization import (
    BYTES_PER_WEIGHT,
    Fp8,
    matrix,
    output_head,
    unsupported_reason,
)

REFERENCE = "HuggingFaceTB/SmolLM2-135M"
_PASSAGE_TOKENS = 512


class _EmulatedFp8(Fp8):
    """The same rounding, for hardware without the kernel."""

    def forward(self, rows: Tensor) -> Tensor:
        codes, scale = self._quantize(rows)
        return (codes.float() @ self.weight.T.float() * scale * self.scale).to(rows.dtype)


class _Quantized(nn.Module):
    def __init__(self, linear: nn.Linear, form: str, emulated: bool) -> None:
        super().__init__()
        self.matrix = _EmulatedFp8(linear.weight) if emulated else matrix(linear.weight.data, form)
        self.bias = linear.bias

    def forward(self, hidden: Tensor) -> Tensor:
        product = self.matrix(hidden[0])[None]
        return product if self.bias is None else product + self.bias


@torch.no_grad()
def score_quantizations(name: str, config: ModelConfig, passages: int) -> dict[str, Any]:
    """On passages spread over Python's language reference, which comes with the interpreter."""
    limit_cpu_kernels()
    device, source = choose_device(config.device), locate(name)
    dtype = choose_dtype(config.dtype, device)
    source.fetch_weights()
    with load_context(source.folder):
        tokenizer = AutoTokenizer.from_pretrained(source.folder, trust_remote_code=False)
        plain = AutoModelForCausalLM.from_pretrained(
            source.folder, dtype=dtype, device_map=device, trust_remote_code=False
        )
    text = " ".join(" ".join(topics[each] for each in sorted(topics)).split())
    ids = torch.tensor(tokenizer(text, verbose=False).input_ids, device=device)
    whole = ids.unfold(0, _PASSAGE_TOKENS, _PASSAGE_TOKENS)
    chosen = whole[:: max(len(whole) // passages, 1)][:passages]

    networks, found = {"none": plain}, {}
    for form in BYTES_PER_WEIGHT:
        reason = unsupported_reason(form, device, dtype)
        if reason and form != "fp8":
            found[form] = {"skipped": reason.cause}
            continue
        network = copy.deepcopy(plain)
        for key, module in list(network.base_model.named_modules()):
            if isinstance(module, nn.Linear):
                network.base_model.set_submodule(key, _Quantized(module, form, bool(reason)))
        network.set_output_embeddings(output_head(network.get_output_embeddings(), form))
        networks[f"{form}_emulated" if reason else form] = network

    sums = {form: torch.zeros(3, device=device) for form in networks}
    for passage in chosen:
        for form, network in networks.items():
            logs = network(passage[None], use_cache=False).logits[0, :-1].float().log_softmax(1)
            if network is plain:
                exact = logs
            loss = nn.functional.nll_loss(logs, passage[1:])
            divergence = nn.functional.kl_div(logs, exact, reduction="batchmean", log_target=True)
            changed = (logs.argmax(1) != exact.argmax(1)).float().mean()
            sums[form] += torch.stack([loss, divergence, changed])
    scores = {}
    for form, total in sums.items():
        nats, kl, share = (total / len(chosen)).tolist()
        scores[form] = {"perplexity": math.exp(nats), "kl": kl, "changed_tokens": share}
    run = {"model": source.label, "dtype": str(dtype).removeprefix("torch."), "device": device.type}
    return {**run, "tokens": chosen[:, 1:].numel(), **scores, **found}
