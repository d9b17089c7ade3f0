"""`AgentSpec`, the interface through which the rest of sessiond knows a coding agent.

To add an agent:

1. Add its row to protocol/agents.py.
2. Make the package builtin/<name>/, and list it in pyproject.toml. The smallest model to copy is the made-up
   agent in tests/unit/storage/agents/parrot/, and the simplest real one is builtin/pi/.
3. In its reader.py, subclass `Reader`: see reader.py here.
4. In its spec.py, subclass `AgentSpec`, and assign an instance to `SPEC`. It needs `info`, `reader` and
   `recognizes`. All else has a default.
5. So that `sessions resume` can reopen its conversations, and move others to it, add a writer.py with the functions of
   `Writer`. Set `writer` in the spec, and `is_move_target` in the row.
6. Name it in README.md, docs/following.md and docs/importing.md.

tests/unit/storage/agents/test_registry.py then holds the new spec to the contract, with no change to it.
"""

import uuid
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ...protocol.agents import Agent
from ...protocol.jsontext import Object
from ...state.log.messages import Message
from ..imports.source import Source
from .feeds import Feed, place_of
from .paths import JSONL_FILE
from .reader import Reader
from .writer import Writer


class AgentSpec(ABC):
    """All that is particular to one agent: how to find, recognize, read, write and resume its transcripts."""

    # Its row in protocol/agents.py.
    info: Agent
    reader: type[Reader]
    # Raise it when the reader makes something else of records that it has read before, or learns a type of record.
    # The sessions that an earlier version has read are then corrected. A message must keep its id.
    reader_version: int = 1
    # Without one, its conversations are only read. `sessions resume` cannot open it, unless it `resumes_by_key`.
    writer: Writer | None = None

    # A regex for a transcript's path, relative to one of the row's `transcript_folders`. No other file is opened.
    pattern: str = rf"(?:.+/)?{JSONL_FILE}"
    # In a followed folder of no particular agent's, every `*.jsonl` file counts as a transcript.
    # These are regexes for the file names that this agent adds to those, and for the ones that it takes out.
    extra_file_names: tuple[str, ...] = ()
    ignored_file_names: tuple[str, ...] = ()
    # Regexes for how the paths end of the files that its reader opens by itself. An import passes over those.
    piece_paths: tuple[str, ...] = ()

    # Specs are asked in ascending order. Raise it if `recognizes` could accept another agent's transcript.
    detection_order: int = 0
    # Whether another agent's transcript can pass for this one's. A session known to be the other's then stays so.
    has_shared_format: bool = False
    # Whether its resume command takes the session's key, in place of the conversation's id.
    resumes_by_key: bool = False
    # The tool through which its sub-agents give their final answer, if they use one.
    answer_tool: str | None = None

    @abstractmethod
    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        """Whether this agent wrote the file. `sample` has its first records, and can be empty."""

    def unique_id(self, conversation_id: str, path: Path) -> str:
        """The id that its reader gives a conversation in this file. It differs where the agent's own is not unique."""
        return conversation_id

    def archive_of(self, conversation_id: str, database: Path) -> Path | None:
        """The file that is left of a conversation which the agent has taken out of this database. It blocks."""
        return None

    def source_id(self, conversation_id: str) -> str:
        """The id by which the store finds the session of one of this agent's conversations. It is stored."""
        return f"{self.info.name}:{conversation_id}"

    def new_conversation_id(self, now: int) -> str:
        """An id that the agent takes, for a conversation that is moved to it."""
        return str(uuid.uuid4())

    def place_in(self, transcript: Path, conversation_id: str) -> str:
        """The place of a conversation's feed, in the file that its writer has found."""
        return place_of(transcript)

    def subagent_feeds(self, source: Source) -> list[Feed]:
        """A feed for each sub-agent that is in its parent's file. It is asked of any file, each time that one grows."""
        return []

    def resume_commands(self, conversation_id: str, transcript: Path | None) -> list[list[str]]:
        """The commands to run, in order, to resume the conversation. The last opens the agent."""
        return [[self.info.program, *self.info.resume_arguments, conversation_id]]

    def acceptable(self, messages: list[Message]) -> list[Message]:
        """The messages to write into a transcript, with a note in place of whatever the agent's model would refuse."""
        return messages

    def is_index(self, path: Path) -> bool:
        """Whether the file is this agent's list of the transcripts beside it."""
        return False

    def hands_on_keys(self, folder: Path) -> bool:
        """Whether this folder's conversations pass keys on to later ones, and so are taken in oldest first."""
        return False

    def recognizes_database(self, path: Path) -> bool:
        """Whether this agent keeps conversations in this SQLite file. Override it along with `open_database`."""
        return False

    def open_database(self, source: Source) -> AbstractContextManager[list[Feed]]:
        """Open a database that it recognizes, and give a feed for each conversation in it, oldest first."""
        return nullcontext([])
