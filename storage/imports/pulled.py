"""The lines of one session as a pull has received them.

No person has touched them, so nothing is repaired as in a file: one bad line refuses the session.
"""

from collections.abc import Iterator

from ...protocol.errors import Invalid
from ...protocol.jsontext import Object
from ...protocol.pulls import Abridgement
from ...state.log.events import LOG_FORMAT
from ...state.log.lines import check_line
from ...state.pulls.abridging import is_whole
from .native import drop_batch_marker
from .source import Source


def read(source: Source, abridgement: Abridgement) -> Iterator[Object]:
    """Give the lines in order, the header first. Raises `Invalid` if one is bad, or if a whole export lacks one."""
    must_be_whole = is_whole(abridgement)
    last_seq = 0
    for _, line in source.objects():
        _raise_first_problem(source)
        _check(line, last_seq, must_be_whole)
        last_seq = line["seq"]
        drop_batch_marker(line)
        yield line
    _raise_first_problem(source)
    if not last_seq or (must_be_whole and last_seq != abridgement["through"]):
        raise Invalid(f"its log ends at seq {last_seq}, and should at {abridgement['through']}")


def _raise_first_problem(source: Source) -> None:
    for problem in source.report.problems:
        raise Invalid(f"line {problem.line} of what was sent cannot be read ({problem.message})")


def _check(line: Object, last_seq: int, must_be_next: bool) -> None:
    try:
        check_line(line)
        _check_original(line)
    except Invalid as error:
        raise Invalid(f"the line after seq {last_seq} is malformed: {error}") from None
    seq = line["seq"]
    if seq <= last_seq or (seq != last_seq + 1 and (must_be_next or not last_seq)):
        raise Invalid(f"seq {seq} cannot follow seq {last_seq}")
    is_header = "role" not in line and line["type"] == "session"
    if is_header != (seq == 1):
        raise Invalid("a log has one header, which is its first line")
    if is_header and line["format"] != LOG_FORMAT:
        raise Invalid(f"it has format {line['format']} and this sessiond reads {LOG_FORMAT}; upgrade it")


def _check_original(line: Object) -> None:
    """An amended message's first version is stored in its place, so that must be a message too."""
    metadata: Object = line.get("_sd") or {}
    if "original" in metadata and not ("role" in line and "role" in check_line(metadata["original"])):
        raise Invalid("only a message has a first version, and that is a message")
