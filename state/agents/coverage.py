"""Whether an agent's own transcript has the whole of a conversation that a log has."""

from collections.abc import Iterable

from ...protocol.jsontext import Object
from ..log.messages import Message, is_earlier_stage, is_message, seq_of
from ..sessions.history import History
from .digests import match_key


class Coverage:
    """The messages of the transcript at `place`, to compare with a log."""

    def __init__(self, place: str, items: Iterable[Object]) -> None:
        self._place = place
        self._ids: set[str] = set()
        # An agent can rewrite its transcript with other ids.
        self._match_keys: set[bytes] = set()
        self._last: Message | None = None
        for message in filter(is_message, items):
            self._ids.add(str(message.get("id")))
            self._match_keys.add(match_key(message))
            self._last = message

    def is_behind(self, history: History) -> bool:
        """Whether it lacks the log's last message, or one that the log has from elsewhere, such as a longer copy.

        What it once had and has dropped since, as an agent may when it compacts, is the agent's own affair.
        """
        lacks_foreign = lacks_in_batch = lacks_last = False
        for line in history.lines():
            if is_message(line):
                if not history.session.is_abandoned(seq_of(line)):
                    lacks_last = self._lacks(line)
                    lacks_in_batch |= lacks_last
            elif line["type"] == "cursor":
                is_from_elsewhere = line["place"] != self._place or bool(line.get("host"))
                lacks_foreign |= lacks_in_batch and is_from_elsewhere
                lacks_in_batch = False
            elif line["type"] == "written" and not self._ids.isdisjoint(line["messages"]):
                # We wrote it, from all that came before, with new ids and within a budget.
                lacks_foreign = lacks_in_batch = lacks_last = False
        return lacks_foreign or lacks_last

    def _lacks(self, message: Message) -> bool:
        message_id = str(message.get("id"))
        if self._last and message_id == str(self._last.get("id")):
            return is_earlier_stage(self._last, message)
        return message_id not in self._ids and match_key(message) not in self._match_keys
