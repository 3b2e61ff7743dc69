"""The labels that the tagger gives a question and its words. Changing them needs retraining."""

from typing import NamedTuple, get_args

from onecanvas_ros.inference.questions.records import Kind

KINDS = ("other", *get_args(Kind))
ROLES = (
    "",  # changes nothing, or only says which kind of question it is
    "no",  # changes the meaning in a way that cannot be measured
    *("name", "name+"),  # the first word, and the rest
    *("option", "option+"),  # likewise, of a direction that is offered as an answer
    "unit",
    *("side", "near", "on", "under", "above", "within", "nearest", "farthest", "room"),
)
OWNED_ROLES = frozenset(ROLES) - {"", "no", "option", "option+", "unit"}
# Which thing a word describes. "+" is its landmark: the table in "the cup on the table".
OWNERS = tuple(
    each + end for each in ("thing", "anchor", "standing", "facing") for end in ("", "+")
)
HEAD_SIZES = len(KINDS), len(ROLES), len(OWNERS)


class TaggedWord(NamedTuple):
    text: str
    role: str = ""
    owner: str = ""
