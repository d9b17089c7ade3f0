"""A command as the summarizer: one JSON object on its standard input, and one on its standard output."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from subprocess import PIPE

from ....protocol import jsontext
from ....protocol.environment import for_child
from ....protocol.errors import SessiondError
from ....protocol.jsontext import Object, is_object
from ....state.compaction.summary import Limit
from .contract import LARGEST_REPLY_BYTES, Failed, characters, tokens


class Command:
    name = "command"
    window: int | None = None

    def __init__(self, words: Sequence[str], environ: Mapping[str, str]) -> None:
        self._words = [os.path.expanduser(word) for word in words]
        self._environ = for_child(environ)
        self._environ.pop("SESSIOND_SUMMARIZER_API_KEY", None)

    async def __call__(self, previous: str, messages: list[Object], limit: Limit) -> str:
        sample = " ".join(message["content"][:200] for message in messages[-100:]).strip()
        request = {"previous_summary": previous or None, "messages": messages}
        output = await self._run(
            jsontext.dumps(request | {"max_characters": characters(limit, sample), "max_tokens": tokens(limit)})
        )
        try:
            reply = jsontext.loads(output.removeprefix(b"\xef\xbb\xbf"))
        except SessiondError as error:
            raise Failed(f"its output is {error}" if output.strip() else "it printed nothing") from None
        if not is_object(reply) or not isinstance(reply.get("summary"), str):
            raise Failed('its output is not {"summary": "…"}')
        return reply["summary"]

    async def _run(self, request: bytes) -> bytes:
        try:
            process = await asyncio.create_subprocess_exec(
                *self._words, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=self._environ, start_new_session=True
            )
        except OSError as error:
            raise Failed(f"{self._words[0]} cannot be run: {error.strerror}") from None
        assert process.stdin and process.stdout and process.stderr
        complaints = asyncio.create_task(_last_words(process.stderr))
        try:
            process.stdin.write(request + b"\n")
            process.stdin.close()
            output = bytearray()
            while chunk := await process.stdout.read(1 << 16):
                output += chunk
                if len(output) > LARGEST_REPLY_BYTES:
                    raise Failed("it printed far more than a summary")
            if status := await process.wait():
                raise Failed(f"it exited with status {status}: {await complaints}".removesuffix(": "))
            return bytes(output)
        finally:
            # The whole group, so that a script's own children go too.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            complaints.cancel()
            # Unread output would keep the pipes, and so the process, from being closed.
            await asyncio.wait([complaints])
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(process.stdout.read(), process.stderr.read(), process.wait()), 1)


async def _last_words(stream: asyncio.StreamReader) -> str:
    tail = b""
    while chunk := await stream.read(1 << 16):
        tail = (tail + chunk)[-1000:]
    return tail.decode(errors="replace").strip().rpartition("\n")[2][:200]
