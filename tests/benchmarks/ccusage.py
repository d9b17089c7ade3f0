"""python -m benchmarks.ccusage PROGRAM, from the tests' folder: our tokens and costs beside those of ccusage.

PROGRAM is ccusage's binary, which is in npm's `@ccusage/ccusage-linux-x64`. The transcripts are those in `shared`.
"""

import shutil
import sys
from functools import partial

from support.talk import SHARED

from .bench import daemon

# By each figure's name in our total: its name in ccusage's.
_FIELDS = {
    "input_tokens": "inputTokens",
    "cache_read_tokens": "cacheReadTokens",
    "cache_write_tokens": "cacheCreationTokens",
    "output_tokens": "outputTokens",
    "cost_usd": "totalCost",
}


def _cases():
    """Each set of files, and the place in a home where they belong."""
    data = SHARED / "data"
    yield from ((home, ".") for home in sorted(data.glob("agents/*/home")))
    yield data / "pi", ".pi/agent/sessions/--work--"
    yield from ((folder, ".claude/projects/-work") for folder in sorted(data.glob("imports/claude-*usage*/input")))


def _copy(files, place, scratch):
    for file in filter(lambda path: path.is_file(), files.rglob("*")):
        target = scratch.home / place / file.relative_to(files)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)


def compare(program):
    for files, place in _cases():
        with daemon(partial(_copy, files, place)) as scratch:
            theirs = scratch.json("daily", "--json", "--offline", program=program)["totals"] or {}
            scratch.out("follow", "--all")
            ours = scratch.json("usage", "--json")["total"]
        print(files.relative_to(SHARED))
        print("  sessiond", *(ours[name] for name in _FIELDS))
        print("  ccusage ", *(theirs.get(name) for name in _FIELDS.values()), flush=True)


if __name__ == "__main__":
    compare(sys.argv[1])
