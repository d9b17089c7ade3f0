"""Writing a summary of a conversation's earlier part."""

import threading
from collections.abc import Iterator

from ..protocol.errors import Unavailable
from ..state import extractive
from ..state.history import History
from ..state.messages import Message
from ..state.summary import Limit


class Summaries:
    def built_in(self, history: History, before: int, limit: Limit, cancelled: threading.Event | None = None) -> str:
        """Of the messages before that `seq`. It blocks."""

        def messages() -> Iterator[Message]:
            for message in history.forward(0, before - 1):
                if cancelled and cancelled.is_set():
                    raise Unavailable("the summary was given up")
                yield message

        return extractive.summarize(messages(), limit)
