"""The spec of opencode."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object, is_array
from ....imports.source import Source
from ...feeds import Feed
from ...fields import as_object
from ...paths import OPTIONAL_COMPRESSION
from ...spec import AgentSpec
from . import database, ids, older_files, writer
from .reader import OpencodeReader

_DATABASE = r"opencode(?:-[^/]+)?\.db"
# A session's file in the older layout, or one that was written for `opencode import`.
_SESSION_FILE = r"ses_[^/]+\.json"


class OpencodeSpec(AgentSpec):
    """opencode, which keeps all its conversations in one database, and in older versions in many small files."""

    info = AGENTS["opencode"]
    reader = OpencodeReader
    writer = writer
    pattern = rf"(?:[^/]+/)?{_SESSION_FILE}{OPTIONAL_COMPRESSION}"
    extra_file_names = (_DATABASE, _SESSION_FILE)
    piece_paths = (r"(?:message/ses_[^/]+/msg_|part/msg_[^/]+/prt_)[^/]+\.json",)

    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        if not sample:
            return False
        is_export = is_array(sample[0].get("messages")) and "info" in sample[0]
        return older_files.is_session_file(as_object(sample[0]["info"]) if is_export else sample[0])

    def recognizes_database(self, path: Path) -> bool:
        return re.fullmatch(_DATABASE, path.name) is not None or database.has_opencode_tables(path)

    def open_database(self, source: Source) -> AbstractContextManager[list[Feed]]:
        return database.open_feeds(source)

    def new_conversation_id(self, now: int) -> str:
        return ids.new_session_id(now // 1000)

    def place_in(self, transcript: Path, conversation_id: str) -> str:
        if transcript.suffix == ".json":
            return super().place_in(transcript, conversation_id)
        return database.place_in(transcript, conversation_id)

    def resume_commands(self, conversation_id: str, transcript: Path | None) -> list[list[str]]:
        commands = super().resume_commands(conversation_id, transcript)
        if transcript is not None and transcript.parent.name == writer.EXPORTS_FOLDER:
            commands.insert(0, [self.info.program, "import", str(transcript)])
        return commands


SPEC = OpencodeSpec()
