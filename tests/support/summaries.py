"""Built-in summaries of conversations that are in no store."""

import re

from sessiond.state.compaction.extractive.reading.notes import Notes
from sessiond.state.compaction.extractive.writing import writer
from sessiond.state.compaction.summary import Limit
from support.talk import calling, result

RULES = "Standing instructions and decisions"
EARLIER = "Earlier, in excerpts"
LATEST = "The latest request"
STATUS = "Where things stand"


def noted(messages, notes=None):
    notes = notes or Notes()
    for message in messages:
        notes.take({"seq": notes.last_seq + 1, **message})
    return notes


def summary(messages, size=4000, following=()):
    return writer.write(noted(messages), Limit(size, "characters"), following)


def sections(messages, size=4000, following=()):
    parts = re.split(r"(?m)^## ", summary(messages, size, following))[1:]
    pairs = (part.partition("\n")[::2] for part in parts)
    return {heading.partition(" at [")[0]: body.strip() for heading, body in pairs}


def ran(command, output="ok", failed=False):
    return [calling("c", command=command), result("c", output, is_error=failed)]


def edited(path, failed=False):
    return [
        calling("c", name="Edit", file_path=path, new_string="x = 1"),
        result("c", "no match" if failed else "ok", is_error=failed),
    ]


def used(tool, output="ok", failed=False, **arguments):
    return [calling("c", name=tool, **arguments), result("c", output, is_error=failed)]
