"""python -m pictures, from the tests' folder: the README's pictures, from a real run on made-up conversations."""

import io
import shutil
import tempfile
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from support.dashboard import Dashboard
from support.project import ROOT
from support.scratch import Scratch
from support.talk import assistant, calling, result, user
from support.transcripts import claude_chat, codex, codex_says, pi, pi_header, put

FOLDER = ROOT / "docs/pictures"
# Each is an agent, a folder, how many minutes ago, a prompt and its answer.
FOLLOWED = [
    ("claude", "shop", 4, "Totals are a cent off on invoices", "Rounding happened per line. It is now done once."),
    ("codex", "shop", 25, "Add retries to the payment webhook", "It retries five times, with backoff."),
    ("pi", "notes", 190, "Draft the notes for release 2.4", "They lead with the new rounding of totals."),
    ("claude", "infra", 700, "Why does the nightly backup time out?", "It waits for a lock that the report holds."),
    ("codex", "shop", 3000, "Split the checkout form in two", "Address and payment are now separate steps."),
    ("claude", "shop", 9000, "Upgrade to Python 3.13", "Done; two tests needed new fixtures."),
]
ANSWER = """The job scanned **every invoice** on each run. It now takes only the unbilled ones:

```python
def due(cursor, since):
    # Uses the partial index on billed_at.
    return cursor.execute("SELECT * FROM invoices WHERE billed_at IS NULL")
```

All 41 tests pass. One thing needs you: the old `invoices_v1` table is still read by the report."""


def write_transcripts(home):
    for agent, folder, minutes, prompt, answer in FOLLOWED:
        name, cwd = str(uuid.uuid4()), str(home / folder)
        time = {"timestamp": (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()}
        path, records = {
            "claude": (f".claude/projects/{folder}", claude_chat(prompt, answer, session=name, cwd=cwd)),
            "codex": (
                ".codex/sessions",
                [codex("session_meta", id=name, cwd=cwd), codex_says("user", prompt), codex_says("assistant", answer)],
            ),
            "pi": (
                ".pi/agent/sessions",
                [pi_header(name, cwd=cwd), pi("a", None, "user", prompt), pi("b", "a", "assistant", answer)],
            ),
        }[agent]
        put(home / path / f"{name}.jsonl", [record | time for record in records])


def work_on_billing(scratch):
    def of_it(method, **params):
        return scratch.call(method, session="billing", **params)

    of_it("session.append", messages=[user()], settings={"context_window": 32_000, "keep_messages": 10})
    given = of_it("delegation.add", by="lead", to="scout", task="Find who reads invoices_v1")["id"]
    scratch.call("delegation.update", id=given, status="done", result="Only the monthly report does.")
    for n in range(1, 100):
        rows = "".join(f"invoice {n}-{row} took {row * n % 97} ms\n" for row in range(10 + n * 37 % 70))
        of_it("session.append", messages=[calling(f"c{n}", command=f"./profile --region {n}"), result(f"c{n}", rows)])
    of_it("record.add", kind="flag", content="May I drop invoices_v1?")
    ending = [
        user("So what was it? Fix it, but never run anything against production."),
        calling("e", name="edit", path="billing/invoices.py"),
        result("e", "Edited."),
        calling("t", command="pytest tests/billing"),
        result("t", "41 passed"),
        assistant(ANSWER),
    ]
    of_it("session.append", messages=ending)


def terminal_html(scratch):
    console = Console(record=True, file=io.StringIO(), width=120)
    for command in ("follow --all", "list", "search rounding"):
        console.print(Text.assemble(("$ ", "green"), (f"sessions {command}", "bold")))
        lines = scratch.on_terminal(*command.split()).replace("\r\n", "\n").split("\n")
        # Of a line that a progress bar has written over, what came last stays.
        console.print(Text.from_ansi("\n".join(line.rpartition("\x1b[2K")[2] for line in lines)))
    style = "margin:0;padding:18px;width:max-content;font:14px/1.4 monospace;color:#ddd;background:#15171c"
    return console.export_html(theme=MONOKAI, inline_styles=True, code_format=f'<pre style="{style}">{{code}}</pre>')


def main():
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home, closing(Scratch(Path(home))) as scratch, sync_playwright() as driver:
        write_transcripts(scratch.home)
        scratch.start()
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(terminal_html(scratch))
        page.locator("pre").screenshot(path=FOLDER / "terminal.png")
        work_on_billing(scratch)
        with closing(Dashboard(scratch, "--no-browser")) as web:
            page.set_viewport_size({"width": 1360, "height": 820})
            page.goto(web.link)
            page.goto(f"{web.origin}/sessions/billing")
            page.screenshot(path=FOLDER / "dashboard.png")


if __name__ == "__main__":
    main()
