"""The part of indexing that needs neither the index nor the store. Worker processes import it, so it imports little."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...protocol.jsontext import Object
from ...state.log.fingerprints import fingerprint_of
from ..log.lines import decode_expecting
from ..log.store import Damaged

# It turns a log's next lines into what an index adds for them.
Prepare = Callable[[list[Object]], Any]


class EncodedLines(NamedTuple):
    """One or more lines in a row, as a log has them."""

    first_seq: int
    lines: list[bytes]


class Prepared(NamedTuple):
    """What is made of some lines, with the seq and the fingerprint of the last."""

    contents: Any
    last_seq: int
    fingerprint: str


def prepare_lines(prepare: Prepare, encoded: EncodedLines) -> Prepared:
    lines = [decode_expecting(raw, seq) for seq, raw in enumerate(encoded.lines, encoded.first_seq)]
    return Prepared(prepare(lines), lines[-1]["seq"], fingerprint_of(lines[-1]))


def prepare_each(prepare: Prepare, batch: Iterable[EncodedLines]) -> list[Prepared | Damaged]:
    """Damage in one log does not hold up the others."""
    outcomes: list[Prepared | Damaged] = []
    for encoded in batch:
        try:
            outcomes.append(prepare_lines(prepare, encoded))
        except Damaged as damage:
            outcomes.append(damage)
    return outcomes
