"""A slow summarizer command, which can be held so that a fault lands inside a compaction."""

from contextlib import contextmanager

# Each host has its own HOME.
_SCRIPT = """#!/bin/sh
cat > /dev/null
sleep 0.3
while [ -e "$HOME/hold" ]; do
    touch "$HOME/held"
    sleep 0.1
done
echo '{"summary": "They talked."}'
"""


def install(folder):
    path = folder / "summarize"
    path.write_text(_SCRIPT)
    path.chmod(0o700)
    return path


@contextmanager
def holding(host):
    """No summary is finished on the host while the block runs. It gives a function that says whether one waits."""
    held = host.home / "held"
    held.unlink(missing_ok=True)
    (host.home / "hold").touch()
    yield held.exists
    (host.home / "hold").unlink()
