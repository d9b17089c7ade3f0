"""Making another machine's lines hold on this one: its files are not ours, and its sessions have other ids and seqs."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice

from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from ..sessions.history import History
from .digests import first_versions
from .layout import message_seqs

# The types of the events that can name an ancestor.
NAMING_ANCESTORS = ("session", "source", "written", "rewind_earlier")


class AncestorCopy:
    """Our copy of a session that a pulled one comes from. The two have the same messages, under other seqs."""

    def __init__(self, history: History, their_layout: Sequence[int]) -> None:
        self.id = history.session.id
        self._history = history
        self._their_layout = their_layout

    @cached_property
    def _our_seqs(self) -> list[int]:
        return [message["seq"] for message in first_versions(self._history)]

    @cached_property
    def _their_seqs(self) -> list[int]:
        return list(islice(message_seqs(self._their_layout), len(self._our_seqs)))

    def message_up_to(self, their_seq: int) -> int:
        """Our seq of the last message up to their line."""
        if not self._their_layout:
            return their_seq
        count = bisect_right(self._their_seqs, their_seq)
        return self._our_seqs[count - 1] if count else 1

    def line_left_at(self, their_seq: int, moved_at: int) -> int:
        """Our seq of the last line before a move. Events such as a rewind may lie between that and the last message."""
        seq = self.message_up_to(their_seq)
        if not self._their_layout:
            return seq
        for line in self._history.raw_lines(seq):
            if "role" in line:
                break
            if parse_time(line["timestamp"]) <= moved_at:
                seq = line["seq"]
        return seq


class Translation:
    """The changes to the lines of one pulled session. `ancestors` are by their ids on the host."""

    def __init__(self, host: str, ancestors: Mapping[str, AncestorCopy]) -> None:
        self._host = host
        self._ancestors = ancestors

    def of(self, line: Object) -> Object:
        if "role" in line:
            return line
        match line["type"]:
            case "cursor":
                return line | {"host": line.get("host") or self._host}
            case "session" | "source":
                return self._with_our_parent(line)
            case "written" if line.get("earlier"):
                return line | {"earlier": {name: self._message(*origin) for name, origin in line["earlier"].items()}}
            case "rewind_earlier" if line["since"]:
                return line | {"since": self._message(*line["since"])}
            case _:
                return line

    def _with_our_parent(self, line: Object) -> Object:
        parent = self._ancestors.get(line.get("parent_id") or "")
        if parent is None:
            return line
        line = line | {"parent_id": parent.id}
        if line["type"] != "session" or line.get("parent_seq") is None:
            return line
        if line.get("relation") == "move":
            return line | {"parent_seq": parent.line_left_at(line["parent_seq"], parse_time(line["timestamp"]))}
        return line | {"parent_seq": parent.message_up_to(line["parent_seq"])}

    def _message(self, session_id: str, seq: int) -> list[str | int]:
        """Our id and seq of an ancestor's message."""
        ancestor = self._ancestors.get(session_id)
        return [ancestor.id, ancestor.message_up_to(seq)] if ancestor else [session_id, seq]
