"""A sentence encoder with a LoRA adapter, which classifies a question and tags its words."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from onecanvas_ros.core.errors import CheckpointError, NotMeasurableError
from onecanvas_ros.core.records import MARK
from onecanvas_ros.model.hub import Source
from onecanvas_ros.model.loading import load_context, refuse_mismatched_keys

MAX_TOKENS = 128  # no training question is longer
_RANK = 32
_FILE = "adapter.safetensors"

Tokens = list[tuple[int, int]]  # each token's id, and its word's index or -1


class _LowRank(nn.Module):
    """LoRA (Hu et al. 2021), without peft, which takes seconds to import."""

    def __init__(self, base: nn.Linear) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, _RANK, bias=False)
        self.up = nn.Linear(_RANK, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.base(hidden) + self.up(self.down(hidden))

    def merged(self) -> nn.Linear:
        self.base.weight.data = self.base.weight + self.up.weight @ self.down.weight
        return self.base


class QuestionTagger(nn.Module):
    """Untrained until `restore`. `head_sizes` counts the kinds, the roles and the owners."""

    def __init__(self, source: Source, head_sizes: tuple[int, int, int]) -> None:
        super().__init__()
        source.fetch_weights()
        with load_context(source.folder):
            self.tokenizer = AutoTokenizer.from_pretrained(
                source.folder, trust_remote_code=False
            ).backend_tokenizer
            self.encoder, report = AutoModel.from_pretrained(
                source.folder,
                dtype=torch.float32,
                attn_implementation="eager",  # on the CPU, it trains twice as fast as SDPA
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            refuse_mismatched_keys(source, "lacks", report["missing_keys"])
            self.encoder.pooler = None
            self.encoder.requires_grad_(False)
            for name, module in list(self.encoder.named_modules()):
                if isinstance(module, nn.Linear):
                    self.encoder.set_submodule(name, _LowRank(module))
            width = self.encoder.get_input_embeddings().embedding_dim
            self.kind, self.role, self.owner = (nn.Linear(width, each) for each in head_sizes)
        self._name = source.name
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.eval()

    def tokenize(self, words: Sequence[str]) -> Tokens:
        masked = ["[MASK]" if each == MARK else each for each in words]
        found = self.tokenizer.encode(masked, is_pretokenized=True)
        places = (-1 if each is None else each for each in found.word_ids)
        return list(zip(found.ids, places, strict=True))

    def forward(self, batch: Sequence[Tokens], words: int) -> tuple[Tensor, Tensor, Tensor]:
        """Logits: (batch, kinds), (batch, words, roles) and (batch, words, owners)."""
        length = max(map(len, batch))
        padded = [each + [(0, -2)] * (length - len(each)) for each in batch]
        ids, places = torch.tensor(padded).unbind(-1)
        real = places > -2
        hidden = self.encoder(input_ids=ids, attention_mask=real).last_hidden_state
        # The first row averages the whole question, and each other row one word's tokens.
        rows = torch.cat([real[:, None], places[:, None] == torch.arange(words)[:, None]], 1)
        pooled = (rows / rows.sum(-1, keepdim=True).clamp(min=1)) @ hidden
        return self.kind(pooled[:, 0]), self.role(pooled[:, 1:]), self.owner(pooled[:, 1:])

    @torch.inference_mode()
    def predict(self, words: Sequence[str]) -> list[np.ndarray]:
        """Probabilities: (kinds,), (words, roles) and (words, owners)."""
        tokens = self.tokenize(words)
        if len(tokens) > MAX_TOKENS:
            raise NotMeasurableError(
                f"The question has {len(tokens):,} tokens, and at most {MAX_TOKENS} can be read.",
                "Ask it in a sentence or two.",
            )
        return [each[0].softmax(-1).numpy() for each in self([tokens], len(words))]

    def save(self, folder: Path) -> None:
        weights = {**self._trainable(), "fingerprint": self._fingerprint()}
        save_file({key: each.detach().half() for key, each in weights.items()}, folder / _FILE)

    @torch.no_grad()
    def restore(self, folder: Path) -> None:
        """Load what `save` wrote, and merge it into the encoder."""
        with load_context(folder / _FILE):
            saved = load_file(folder / _FILE)
            if not torch.equal(saved["fingerprint"], self._fingerprint().half()):
                raise CheckpointError(
                    f"The question parser was not trained on the encoder {self._name!r}.",
                    "Give the encoder that its model card names, or a copy of it.",
                )
            for key, weight in self._trainable().items():
                weight.copy_(saved[key])
        for name, module in list(self.encoder.named_modules()):
            if isinstance(module, _LowRank):
                self.encoder.set_submodule(name, module.merged())
        self.requires_grad_(False)

    def _trainable(self) -> dict[str, Tensor]:
        return {key: each for key, each in self.named_parameters() if each.requires_grad}

    def _fingerprint(self) -> Tensor:
        """Identifies the encoder: another of the same shape would load but give wrong results."""
        return self.encoder.get_input_embeddings().weight[-1]
