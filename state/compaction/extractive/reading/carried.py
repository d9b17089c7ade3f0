"""The rules and facts that a brief carries into the next session, as its message has them in `_sd.standing`.

They are read from there and never from the brief's text, so no quotation in that can pass for the user's words, and
no earlier session is needed.
"""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from .....protocol.jsontext import Object
from ....log.messages import Message, seq_of
from .rules import Rule, Rules, Said

# A stray is the withdrawal of a rule that is not known.
Kind = Literal["rule", "fact", "stray"]
_Text = Annotated[str, Meta(max_length=1000)]
MOST_CARRIED = 1000
# So long ago that "scratch that" cannot mean it.
_EARLIER_TURN = -1


class _Carried(Struct, omit_defaults=True):
    """A sentence of the user's, with the day on which it was said."""

    kind: Kind
    text: _Text
    day: _Text
    weight: Annotated[int, Meta(ge=1, le=3)]
    who: _Text = ""
    # What the user said later that takes it back, or may.
    later: _Text = ""
    later_day: _Text = ""
    is_withdrawn: bool = False


def to_fields(items: Iterable[tuple[Kind, Rule]]) -> list[Object]:
    """What `_sd.standing` holds for these."""
    carried: list[_Carried] = []
    for kind, rule in items:
        said = rule.said
        later = rule.withdrawal or Said(0, "")
        carried.append(
            _Carried(kind, said.text, said.day, rule.firmness, said.who, later.text, later.day, rule.is_withdrawn)
        )
    return msgspec.to_builtins(carried)


def read_into(rules: Rules, facts: Rules, brief: Message) -> None:
    """Add what a brief carries. A field that is not as we write it, as an import may have, carries nothing."""
    try:
        items = msgspec.convert(brief.get("_sd", {}).get("standing", []), list[_Carried])
    except msgspec.ValidationError:
        return
    seq = seq_of(brief)
    for number, item in enumerate(items[:MOST_CARRIED]):
        said = Said(seq, item.text, item.who, item.day, is_carried=True)
        if item.kind == "stray":
            rules.stray_withdrawals.append(said)
            continue
        later = Said(seq, item.later, item.who, item.later_day, is_carried=True) if item.later else None
        kept = facts if item.kind == "fact" else rules
        kept.by_text[item.text.casefold()] = Rule(
            said, item.weight, True, _EARLIER_TURN, number, later, item.is_withdrawn
        )
