"""One conversation's whole life, on a real daemon in a scratch folder with short timers."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETTINGS = 'idle_after = "2s"\narchive_after = "2s"\ncontext_window = 3000\nkeep_messages = 2\n'
OPENING = [
    ("user", "Why is billing slow? Never run anything against production."),
    ("assistant", "The nightly job in billing/invoices.py scans every table on each run."),
]


def conversation() -> list[dict[str, str]]:
    """Enough messages to overfill the context window in `SETTINGS`."""
    turns = list(OPENING)
    for region in range(1, 61):
        seconds = region * 7 % 23 + 2
        question = f"Now move the invoices of region {region} to the queue, and tell me how long they take."
        turns.append(("user", question))
        turns.append(("assistant", f"Region {region} is on the queue. Its invoices took {seconds} seconds."))
    return [{"role": role, "content": content} for role, content in turns]


class Terminal:
    """A place to run `sessions` commands, with a scratch folder as the home and the store."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._environ = {name: os.environ[name] for name in ("TERM", "LANG", "TZ") if name in os.environ}
        self._environ["PATH"] = f"{Path(sys.executable).parent}:{os.defpath}"
        self._environ["HOME"] = str(home)
        self._environ["SESSIOND_HOME"] = str(home)

    def show(self, comment: str, command: str, stdin: str = "") -> None:
        """Print a comment and a command, and run it with its output shown."""
        print(f"\n# {comment}\n$ sessions {command}", flush=True)
        self._run(command, stdin, stdout=None)

    def capture(self, command: str) -> str:
        """Run a command unseen, and return its output."""
        return self._run(command, "", stdout=subprocess.PIPE).stdout

    def wait_for(self, *statuses: str) -> None:
        """Wait until the store's one session has any of these statuses. Exits after about a minute."""
        for _ in range(600):
            sessions = json.loads(self.capture("list --json"))
            if sessions[0]["status"] in statuses:
                return
            time.sleep(0.1)
        sys.exit(f"the session never became {statuses[0]}")

    def _run(self, command: str, stdin: str, stdout: int | None) -> subprocess.CompletedProcess[str]:
        arguments = ["sessions", *shlex.split(command)]
        return subprocess.run(
            arguments, env=self._environ, cwd=self._home, input=stdin, stdout=stdout, text=True, check=True
        )


def demonstrate(home: Path) -> None:
    """Take a session through compaction, idleness and archiving, and check that its export has every message."""
    (home / "config.toml").write_text(SETTINGS)
    print(f"# A scratch store, with this config.toml:\n{SETTINGS}", end="")
    terminal = Terminal(home)
    messages = conversation()
    try:
        terminal.show(
            "The first command starts the daemon. These messages overfill the window.",
            "append billing",
            stdin="\n".join(json.dumps(message) for message in messages),
        )
        terminal.wait_for("active", "idle")
        terminal.show("So it was compacted. A model now sees this:", "context billing")
        terminal.wait_for("idle", "archived")
        terminal.show("Two seconds without a message:", "list")
        terminal.wait_for("archived")
        terminal.show("Two more, and its log is compressed:", "show billing --last 0")
        terminal.show("None of that cost a message:", "export billing --output billing.json")
    finally:
        terminal.capture("stop")
    exported = json.loads((home / "billing.json").read_text())["messages"]
    if [message["content"] for message in exported] != [message["content"] for message in messages]:
        sys.exit("the export differs from what was sent")
    print(f"The export has all {len(exported)} messages, word for word.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        demonstrate(Path(folder))
