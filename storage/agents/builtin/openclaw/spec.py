"""The spec of OpenClaw."""

from contextlib import AbstractContextManager
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from ....imports.source import Source
from ...feeds import Feed
from ...fields import as_object, as_text
from ...paths import OPTIONAL_COMPRESSION, agent_path_of
from ...spec import AgentSpec
from ..pi.spec import SPEC as PI
from . import layout
from .database import open_feeds
from .index import index_beside, read_index
from .reader import OpenClawReader

# A transcript that has been reset or deleted is kept, with a suffix.
_TRANSCRIPT = r"[^/]+(?<!\.trajectory)\.jsonl(?:\.(?:reset|deleted)\.[^/]+)?"
_NO_CHECKPOINT = r"(?![^/]*\.checkpoint\.)"
_DATABASE = r"openclaw-agent\.sqlite"


class OpenClawSpec(AgentSpec):
    """OpenClaw, which writes pi's format: in a database, or in older versions in files."""

    info = AGENTS["openclaw"]
    reader = OpenClawReader
    reader_version = 3
    pattern = rf"[^/]+/(?:agent/{_DATABASE}|sessions/{_NO_CHECKPOINT}{_TRANSCRIPT}{OPTIONAL_COMPRESSION})"
    extra_file_names = (_TRANSCRIPT, _DATABASE)
    ignored_file_names = (r"[^/]*\.trajectory\.jsonl",)
    # Before pi, which would accept its transcripts.
    detection_order = 40
    resumes_by_key = True

    def recognizes(self, source: Source, sample: list[Object]) -> bool:
        if not PI.recognizes(source, sample):
            return False
        if any(_is_openclaw_record(record) for record in sample):
            return True
        location = agent_path_of(source.path)
        if location and location.agent == self.info.name:
            return True
        return str(sample[0].get("id")) in index_beside(source.path)

    def source_id(self, conversation_id: str) -> str:
        """Use pi's id, since a transcript's first lines need not tell which of the two wrote it."""
        return PI.source_id(conversation_id)

    def unique_id(self, conversation_id: str, path: Path) -> str:
        return layout.unique_id(conversation_id, path)

    def archive_of(self, conversation_id: str, database: Path) -> Path | None:
        return layout.latest_archive(database, conversation_id)

    def is_index(self, path: Path) -> bool:
        return bool(read_index(path))

    def hands_on_keys(self, folder: Path) -> bool:
        return self.is_index(folder / "sessions.json")

    def recognizes_database(self, path: Path) -> bool:
        """Accept any database, so that opening it can say what is wrong with it."""
        return True

    def open_database(self, source: Source) -> AbstractContextManager[list[Feed]]:
        return open_feeds(source)


def _is_openclaw_record(record: Object) -> bool:
    has_own_type = as_text(record.get("customType")).startswith(("openclaw", "model-snapshot"))
    return has_own_type or "__openclaw" in as_object(record.get("message"))


SPEC = OpenClawSpec()
