"""The demo's tokenizer, and fixed token embeddings ("codes") in place of pretrained ones."""

import re
from typing import Any

import numpy as np
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from onecanvas_ros.core.records import MARK
from onecanvas_ros.datasets.curriculum import FAMILIES, draw_sample, procedural_room
from onecanvas_ros.model.random_init import SPECIAL_TOKENS
from onecanvas_ros.sim.questions import PHRASINGS, SIDES, plural
from onecanvas_ros.sim.world import COLOURS, KINDS
from onecanvas_ros.training.sim_questions import BESIDE, NAMES, PRESENCE, SEEN

PHRASEBOOK: dict[str, Any] = {
    "phrasings": [*PHRASINGS.values(), *BESIDE.values(), PRESENCE, SEEN],
    "slots": {"thing": NAMES, "other": NAMES, "things": [plural(each) for each in KINDS]},
}
_NUMBERS = [*map(str, range(300)), *(f"{each / 10:.1f}" for each in range(1000))]
_UNKNOWN = "<|unknown|>"

# The channels of a code. A name is its kind plus its colour, and so is a patch that shows it.
KIND = slice(0, len(KINDS))
COLOUR = slice(KIND.stop, KIND.stop + len(COLOURS))
ON_THING, ON_BUILDING, _WHOLE, _DECIMAL = range(COLOUR.stop, COLOUR.stop + 4)
_SIZE = slice(_DECIMAL + 1, _DECIMAL + 21)
# No code but the prompt's opening uses the last channels, so that attention can write there.
SEEN_COLOURS = slice(-12, -4)
SEEN_TIME, TIME, OPENING, OPENING_SIGN = range(-4, 0)
STRENGTH = 4.0


def make_tokenizer() -> Any:
    """One token for a name, a number, or a phrase between names, which keeps questions short."""
    pieces = (re.split(r"\{\w+\}", each) for each in PHRASEBOOK["phrasings"])
    phrases = {piece.strip() for each in pieces for piece in each} - {""}
    whole = sorted([*phrases, *NAMES], key=lambda each: (-len(each), each))
    literal = (re.sub(r"([?.])", r"\\\1", each) for each in whole)
    pattern = "|".join([*literal, r"\d\d?\.\d|[12]\d\d|[1-9]?\d|[A-Za-z_]+|\S"])
    split = pre_tokenizers.Split(Regex(pattern), behavior="removed", invert=True)
    texts = ["user assistant nothing yes no", *SIDES, *PHRASEBOOK["slots"]["things"]]
    rng = np.random.default_rng(0)
    rooms = [procedural_room(rng)]
    for task in [task for family in FAMILIES.values() for task in family] * 40:
        sample = draw_sample(rooms, 100, rng, task)
        texts += [sample.question.replace(MARK, " "), sample.answer]
    words = sorted({word for text in texts for word, _ in split.pre_tokenize_str(text)})
    tokens = dict.fromkeys([*SPECIAL_TOKENS, _UNKNOWN, *whole, *_NUMBERS, *words])
    backend = Tokenizer(models.WordLevel({each: at for at, each in enumerate(tokens)}, _UNKNOWN))
    backend.pre_tokenizer = split
    backend.add_special_tokens(SPECIAL_TOKENS)
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token=SPECIAL_TOKENS[0])


def make_codes(tokenizer: Any, width: int) -> np.ndarray:
    """(tokens, width) embeddings. Numbers that are close in ratio get similar ones."""
    ids = tokenizer.get_vocab()
    codes = np.zeros((len(ids), width), np.float32)
    free = np.random.default_rng(0).standard_normal(
        (len(ids), width + SEEN_COLOURS.start - _SIZE.stop)
    )
    codes[:, _SIZE.stop : SEEN_COLOURS.start] = (
        free / np.linalg.norm(free, axis=1, keepdims=True) * 2**0.5
    )
    for index, name in enumerate(NAMES):
        kind, colour = divmod(index, len(COLOURS))
        codes[ids[name]] = 0
        codes[ids[name], [KIND.start + kind, COLOUR.start + colour]] = 1
        codes[ids[plural(list(KINDS)[kind])], KIND.start + kind] = 1
    rates = np.geomspace(0.4, 16, (_SIZE.stop - _SIZE.start) // 2)
    for text in _NUMBERS:
        phases = rates * np.log(max(float(text), 0.05))
        codes[ids[text]] = 0
        codes[ids[text], _SIZE] = np.concatenate([np.sin(phases), np.cos(phases)]) / 3
        codes[ids[text], _DECIMAL if "." in text else _WHOLE] = 1
    for token, sign in (("user", 1), ("<|vision_start|>", -1)):
        codes[ids[token]] = 0
        codes[ids[token], [OPENING, OPENING_SIGN]] = 1, sign
    return STRENGTH * codes
