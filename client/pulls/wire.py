"""What the two ends of a pull say to each other.

The far end begins with `GREETING` and its `WIRE_VERSION`, on a line of their own. Then each request is a line,
`{"method", "params"}`, and each reply a line, `{"result"}` or `{"error"}`. `EXPORT` has two replies for each session:
its `Abridgement`, and unless that failed, after the export's lines and an empty one, whether those were all.
"""

from typing import IO, Any

from ...protocol import jsontext

GREETING = b"sessiond pull "
# Raise it when either end would misread the other.
WIRE_VERSION = 1

# The daemon's methods that the far end passes on. They only read.
PASSED_ON = ("pull.list", "pull.offer")
EXPORT = "export"
END_OF_LINES = b"\n"


def write_line(stream: IO[bytes], value: Any) -> None:
    stream.writelines(jsontext.dump_slices(value))
    stream.write(b"\n")
