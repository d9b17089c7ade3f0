"""Which context a reply was made from, for Claude's thinking blocks."""

from ...state.context.providers.anthropic_thinking import digest_of, has_thinking
from ...state.log.messages import Message
from ..runtime.recent import RecentValues

_REMEMBERED_CONTEXTS = 20_000


class SentContexts:
    """The digests of the contexts that were last built for Anthropic, by session and agent. They are not stored."""

    def __init__(self) -> None:
        self._digests = RecentValues[tuple[str, str | None], str](_REMEMBERED_CONTEXTS)

    def remember(self, session_id: str, agent: str | None, context: list[Message]) -> None:
        """It blocks."""
        digest = digest_of(context)
        self._digests.put((session_id, agent), digest)
        # For a reply that names no agent.
        self._digests.put((session_id, None), digest)

    def marked(self, session_id: str, message: Message) -> Message:
        """Return a new message with `_sd.context`, if it has thinking and a context has been built for it."""
        if not has_thinking(message):
            return message
        digest = self._digests.get((session_id, message.get("agent"))) or self._digests.get((session_id, None))
        return {**message, "_sd": {**message.get("_sd", {}), "context": digest}} if digest else message
