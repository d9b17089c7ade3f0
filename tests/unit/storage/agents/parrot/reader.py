"""Reading Parrot's transcripts: a header, then a line for each message."""

from .....protocol.jsontext import Object
from ...fields import as_text
from ...reader import Reader


class ParrotReader(Reader):
    """The reader of Parrot's transcripts."""

    def read_record(self, record: Object) -> None:
        self.note_time(record)
        if "parrot_id" in record:
            self.metadata.id = as_text(record["parrot_id"])
            self.metadata.cwd = as_text(record.get("cwd"))
        elif record.get("who") in ("user", "assistant"):
            self.set_bookmark(self.feed.position())
            self.add_message(f"line-{self.line}", record["who"], as_text(record.get("says")))
        else:
            self.add_unknown_record(record, record.get("who"))
