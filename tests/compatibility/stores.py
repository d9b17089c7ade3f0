"""python -m compatibility.stores NAME: write a store with every kind of event. One that exists is never changed."""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import freezegun

from sessiond.state.log import events
from sessiond.storage import home
from sessiond.storage.log.admin import all_logs
from sessiond.storage.log.backends import LOCAL_BACKENDS
from sessiond.storage.log.sqlite import steps
from support.embedded import START, Embedded
from support.everything import fill
from support.pulls import pull
from support.repositories import committing, repository, transcript, worktree
from support.talk import assistant, chat, user
from support.transcripts import EVERY_TRAP, put

FOLDER = Path(__file__).with_name("stores")
# Those that only a race or a fault brings about.
RARE = (
    events.Gap(),
    events.Summarized("A summary from an index"),
    events.CompactionFailed("it took over 10m"),
    events.ArchiveRequested("archive"),
    events.RewoundEarlier(("everything", 4)),
    events.Reread(2, from_log=True),
    events.Superseded(),
    events.Unbound(),
    events.Retimed(),
    events.Amended(3, {"role": "user", "content": "Amended"}, 9),
)


def answers(app):
    """All that is stored, and nothing that a better estimate, summary or ranking would change."""
    of_all = ("session.list", "trash.list", "record.list", "flag.list", "thread.list", "memory.list", "assembly.list")
    of_one = ("session.log", "session.checkpoints", "delegation.list")
    found = {method: app.call(method) for method in of_all}
    found |= {
        f"{method} {one['id']}": app.call(method, session=one["id"]) for one in app.entries() for method in of_one
    }
    return found | {
        "messages": [[one["seq"] for one in app.read(entry["id"])] for entry in app.entries()],
        "bindings": app.call("binding.list", space="s"),
        "provenance": app.call("session.provenance", session="everything"),
        "followed": [one["agent"] for one in app.call("follow.list")["followed"]],
    }


def _write(app, folder):
    fill(app)
    app.call("memory.remember", scope="shop", content="Lines of 100", folder="/work/shop", client="mcp")
    for agent in ("claude", "codex", "gemini"):
        put(folder / EVERY_TRAP[agent][0], EVERY_TRAP[agent][1])
        app.call("follow.add", agents=[agent], environment={"HOME": str(folder)})
    app.call("follow.remove", agents=["codex", "gemini"])
    app.call("session.delete", session=next(one["id"] for one in app.entries() if one["agent"] == "gemini"))
    app.call("session.resume", session="everything", agent="pi", environment={"HOME": str(folder)})
    imported = app.take_in(put(folder / "chat.jsonl", [user(), {"note": "no message"}]))["sessions"][0]["id"]
    app.call("store.backup", path=str(folder / "backup"))

    def add_the_rare(change):
        for event in RARE:
            change.record(event)

    for turn in range(2):
        app.append("rewound", *chat(1, start=turn))
        app.call("session.rewind", session="rewound", last=1)
    rare = app.append("rare", user())["id"]
    app.run(app.parts.writer.update(rare, add_the_rare))
    app.call("session.archive", session=imported)
    _run_a_service(app)
    _pull(app, folder / "laptop")
    tax = worktree(repository(folder / "shop"), folder / "tax")
    app.take_in(transcript(folder, "in-a-worktree", tax, committing("3f9a1c2", "Round once", "tax"), branch="tax"))
    app.call("session.fork", session="in-a-worktree")


def _run_a_service(app):
    """Rules, actions, a problem and a fresh start with a carried brief."""
    config = """
        on_problem = ["true"]
        [[rule]]
        key = "chat"
        idle_after = "0s"
        after_archive = "new"
        carry_brief = true
        on_archive = ["true"]
    """
    app.configure(config)
    app.append("chat", user("Never book anything before 9am. My daughter is called Mia."))
    app.append("chat", assistant("Anything else?"), wake=False)
    app.call("session.archive", session="chat")
    app.append("chat", user("Good morning"))
    for text in ("not TOML", config):
        app.configure(text)
        app.run(app.parts.reporter.look())
        app.until(lambda: app.parts.actions.is_idle)


def _pull(app, folder):
    """A followed session of another machine, and one whose key is taken here."""
    put(folder / EVERY_TRAP["pi"][0], EVERY_TRAP["pi"][1])
    with Embedded(folder / "store") as laptop:
        laptop.call("follow.add", agents=["pi"], environment={"HOME": str(folder)})
        laptop.append("chat", user("From the laptop"))
        assert len(pull(app, laptop).sessions) == 2


def main(name):
    target = FOLDER / name
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, freezegun.freeze_time(START, real_asyncio=True):
        with Embedded(Path(scratch, "store")) as app:
            _write(app, Path(scratch))
            found = answers(app)
        source, types = LOCAL_BACKENDS["files"](app.home), set()
        for kind, backend in LOCAL_BACKENDS.items():
            (target / kind).mkdir()
            # With such small steps, SQLite keeps some pieces in chunks, as it does those of a large write.
            with closing(backend(target / kind)) as copy, patch.multiple(steps, STEP_BYTES=2000, PIECE_BYTES=1500):
                copy.prepare()
                for log in all_logs(source):
                    lines = [raw.replace(scratch.encode(), b"/home/user") for raw in source.dump(log)]
                    copy.replace(log, lines, source.is_compressed(log))
                    types |= {json.loads(raw).get("type") for raw in lines}
            home.write_marker(target / kind, kind)
        (target / "answers.json").write_text(
            json.dumps(found, ensure_ascii=False).replace(scratch, "/home/user") + "\n"
        )
    lacking = {kind.__struct_config__.tag for kind in events.Event.__subclasses__()} - types
    assert not lacking, f"it has no {lacking}"


if __name__ == "__main__":
    main(sys.argv[1])
