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
    turns = list(OPENING)
    for n in range(1, 61):
        turns.append(("user", f"Now move the invoices of region {n} to the queue, and tell me how long they take."))
        turns.append(("assistant", f"Region {n} is on the queue. Its invoices took {n * 7 % 23 + 2} seconds."))
    return [{"role": role, "content": content} for role, content in turns]


def demonstrate(home: Path) -> None:
    environ = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": str(home), "SESSIOND_HOME": str(home)}
    environ |= {name: os.environ[name] for name in ("TERM", "LANG", "TZ") if name in os.environ}

    def sessions(command: str, why: str = "", stdin: str = "") -> str:
        if why:
            print(f"\n# {why}\n$ sessions {command}", flush=True)
        shown = None if why else subprocess.PIPE
        arguments = ["sessions", *shlex.split(command)]
        return subprocess.run(arguments, env=environ, cwd=home, input=stdin, stdout=shown, text=True, check=True).stdout

    def wait_for(*statuses: str) -> None:
        for _ in range(600):
            if json.loads(sessions("list --json"))[0]["status"] in statuses:
                return
            time.sleep(0.1)
        sys.exit(f"the session never became {statuses[0]}")

    (home / "config.toml").write_text(SETTINGS)
    print(f"# A scratch store, with this config.toml:\n{SETTINGS}", end="")
    messages = conversation()
    try:
        lines = "\n".join(map(json.dumps, messages))
        sessions("append billing", "The first command starts the daemon. These messages overfill the window.", lines)
        wait_for("active", "idle")
        sessions("context billing", "So it was compacted. A model now sees this:")
        wait_for("idle", "archived")
        sessions("list", "Two seconds without a message:")
        wait_for("archived")
        sessions("show billing --last 0", "Two more, and its log is compressed:")
        sessions("export billing --output billing.json", "None of that cost a message:")
    finally:
        sessions("stop")
    exported = json.loads((home / "billing.json").read_text())["messages"]
    if [message["content"] for message in exported] != [message["content"] for message in messages]:
        sys.exit("the export differs from what was sent")
    print(f"The export has all {len(exported)} messages, word for word.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        demonstrate(Path(folder))
