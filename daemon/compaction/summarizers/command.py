"""A command as the summarizer."""

import asyncio
import codecs
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from subprocess import PIPE

from ....protocol import jsontext
from ....protocol.environment import for_child
from ....protocol.errors import SessiondError
from ....protocol.json_size import check_values
from ....protocol.jsontext import Object, is_object
from ....state.compaction.summary import Limit
from .contract import MAX_REPLY_BYTES, SummarizerFailed, safe_characters, safe_tokens

_READ_BYTES = 1 << 16


class CommandSummarizer:
    """A summarizer that runs a program, with one JSON object on its standard input and one on its standard output."""

    name = "command"
    window: int | None = None

    def __init__(self, words: Sequence[str], environ: Mapping[str, str]) -> None:
        self._arguments = [os.path.expanduser(word) for word in words]
        self._environ = for_child(environ)
        self._environ.pop("SESSIOND_SUMMARIZER_API_KEY", None)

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
        """Run the program on the request and return its output. It is killed however this ends."""
        try:
            process = await asyncio.create_subprocess_exec(
                *self._arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=self._environ, start_new_session=True
            )
        except OSError as error:
            raise SummarizerFailed(f"{self._arguments[0]} cannot be run: {error.strerror}") from None
        assert process.stdin and process.stdout and process.stderr
        error_line = asyncio.create_task(_read_last_line(process.stderr))
        try:
            process.stdin.write(request + b"\n")
            process.stdin.close()
            output = await _read_output(process.stdout)
            status = await process.wait()
            if status != 0:
                raise SummarizerFailed(f"it exited with status {status}: {await error_line}".removesuffix(": "))
            return output
        finally:
            # The whole group, so that a script's own children go too.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            error_line.cancel()
            await asyncio.wait([error_line])
            # Unread output would keep the pipes, and so the process, from being closed.
            drained = asyncio.gather(process.stdout.read(), process.stderr.read(), process.wait())
            with suppress(TimeoutError):
                await asyncio.wait_for(drained, timeout=1)


async def _read_output(stream: asyncio.StreamReader) -> bytes:
    output = bytearray()
    while chunk := await stream.read(_READ_BYTES):
        output += chunk
        if len(output) > MAX_REPLY_BYTES:
            raise SummarizerFailed("it printed far more than a summary")
    return bytes(output)


async def _read_last_line(stream: asyncio.StreamReader) -> str:
    """Read the stream to its end, and return its last line, shortened for an error message."""
    tail = b""
    while chunk := await stream.read(_READ_BYTES):
        tail = (tail + chunk)[-1000:]
    lines = tail.decode(errors="replace").strip().split("\n")
    return lines[-1][:200]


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
