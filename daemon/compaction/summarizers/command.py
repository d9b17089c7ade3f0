"""A command as the summarizer."""

import codecs
from collections.abc import Mapping, Sequence

from ....protocol import jsontext
from ....protocol.errors import SessiondError
from ....protocol.json_size import check_values
from ....protocol.jsontext import Object, is_object
from ....state.compaction.summary import Limit
from ...runtime.child import CannotRun, TooMuchOutput, environment_for_commands, run_command
from .contract import MAX_REPLY_BYTES, SummarizerFailed, safe_characters, safe_tokens


class CommandSummarizer:
    """A summarizer that runs a program, with one JSON object on its standard input and one on its standard output."""

    name = "command"
    window: int | None = None

    def __init__(self, words: Sequence[str], environ: Mapping[str, str]) -> None:
        self._words = words
        self._environ = environment_for_commands(environ)

    async def __call__(self, previous: str, messages: list[Object], limit: Limit) -> str:
        sample = " ".join(message["content"][:200] for message in messages[-100:]).strip()
        request = {
            "previous_summary": previous or None,
            "messages": messages,
            "max_characters": safe_characters(limit, sample),
            "max_tokens": safe_tokens(limit),
        }
        output = await self._run(jsontext.dumps(request))
        return _parse_summary(output)

    async def _run(self, request: bytes) -> bytes:
        try:
            ended = await run_command(self._words, request, self._environ, most_output_bytes=MAX_REPLY_BYTES)
        except CannotRun as error:
            raise SummarizerFailed(str(error)) from None
        except TooMuchOutput:
            raise SummarizerFailed("it printed far more than a summary") from None
        if ended.status != 0:
            raise SummarizerFailed(f"it {ended.phrase}: {ended.error_line}".removesuffix(": "))
        return ended.output


def _parse_summary(output: bytes) -> str:
    if not output.strip():
        raise SummarizerFailed("it printed nothing")
    try:
        check_values(output)
        reply = jsontext.loads(output.removeprefix(codecs.BOM_UTF8))
    except SessiondError as error:
        raise SummarizerFailed(f"its output is {error}") from None
    if not is_object(reply) or not isinstance(reply.get("summary"), str):
        raise SummarizerFailed('its output is not {"summary": "…"}')
    return reply["summary"]
