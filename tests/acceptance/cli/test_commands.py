import json
import subprocess
import sys

import pytest

from sessiond.client.cli.command_table import COMMANDS, Group
from sessiond.protocol.errors import Invalid
from sessiond.protocol.limits import PAGE_BYTES
from support.scratch import Scratch
from support.talk import assistant, calling, chat, contents, result, shared, user

HOSTILE = "\x1b]0;owned\x07 \x1b[2J \x9b31m \u202e [bold red]loud[/] [/nothing] :smile:"


@pytest.fixture
def second(home):
    (home / "second").mkdir()
    scratch = Scratch(home / "second")
    scratch.start()
    yield scratch
    scratch.close()


def test_a_day_at_the_command_line(daemon):
    assert "Started" in daemon.out("append", "billing", "Why is billing slow?")
    daemon.out("append", "billing", "--role", "assistant", "It scans the whole table each time.")
    daemon.out("append", "billing", input="".join(json.dumps(message) + "\n" for message in chat(30)))
    daemon.out("append", "notes", input="[draft] two\nlines\n")
    assert [line.split("\t")[3:7:3] for line in daemon.out("list").splitlines()] == [["1", "notes"], ["62", "billing"]]
    assert daemon.json("list", "--json", "--before", "1h") == []
    assert len(daemon.json("list", "--json", "--since", "1h", "--status", "active", "--limit", "1")) == 1

    assert '"notes"' in daemon.out("clear")
    assert '"billing"' in daemon.out("compact", "billing", "--keep-turns", "1")
    assert len(daemon.json("context", "billing", "--format", "openai")["messages"]) == 3
    daemon.out("title", "billing", "Slow", "billing")
    daemon.out("pin", "slow billing")
    shown = daemon.out("show", "billing")
    for part in ("Slow billing", "active, pinned", "idle in ", "of 200,000 tokens", "compacting", "Answer 29"):
        assert part in shown
    assert daemon.json("show", "billing", "--json", "-n", "1")["pinned"] is True
    assert daemon.json("archive", "billing", "--json")["status"] == "archived"
    assert daemon.json("restore", "notes", "--json")["key"] == "notes"
    assert "idle_after\t2h\tsession" in daemon.out("config", "notes", "--set", "idle_after=2h")


def test_append_says_what_it_did_and_resets_only_by_key(daemon):
    first = daemon.json("append", "chat", "Hello", "--set", "after_archive=new", "--json")["id"]
    daemon.out("archive", "chat")
    assert daemon.out("append", first, "By its id").startswith(f"Woke {first}:")
    daemon.out("archive", "chat")
    assert daemon.out("append", "chat", "By its key").startswith(f"Reset {first}, and started session-")
    assert daemon.out("append", "chat", "More").startswith("Appended to session-")


def test_show_opens_with_the_hand_over(daemon):
    daemon.call("session.append", session="k", messages=[user("Never push to main.\x1b[2J"), *chat(40)])
    shown = daemon.out("show", "k", "-n", "1")
    assert "\nHand-over\n  Standing instructions and decisions\n  - [3] Never push to main." in shown
    assert shown.index("Next: the user's turn") < shown.index("\nHistory") < shown.index("] assistant")
    assert "\x1b" not in shown
    assert daemon.json("show", "k", "--json")["handover"] == daemon.call("session.handover", session="k")["text"]


def test_a_search_hit_can_be_expanded(daemon):
    messages = [*chat(5), calling("c"), result("c", "line\n" * 50 + "the password is tulip"), *chat(5)]
    daemon.call("session.append", session="k", messages=messages)
    daemon.out("archive", "k")
    (hit,) = daemon.json("search", "tulips", "--role", "tool", "--since", "1h", "--session", "k", "--json")
    assert daemon.out("search", "tulip").split("\t")[:2] == [hit["session"], str(hit["seq"])]
    assert "\x1b[33mtulip" in daemon.on_terminal("search", "tulip")
    shown = daemon.out("show", "k", "--around", hit["seq"], "-C", "1")
    assert ("tulip" in shown, "Question 0" in shown, "Answer 0" in shown) == (True, True, False)


def test_the_last_messages_are_shown_when_they_fill_several_pages(daemon):
    for name in "abcd":
        daemon.call("session.append", session="k", messages=[user(name, padding=" " * (PAGE_BYTES // 2))])
    assert contents(daemon.json("show", "k", "-n", "3", "--json")["messages"]) == ["b", "c", "d"]


def test_exit_statuses(daemon):
    assert daemon.run("show", "absent").returncode == 1
    assert daemon.run("compact").returncode == 1
    for wrong in (["lsit"], ["list", "--limit", "-1"], ["export"], ["list", "--since", "soon"]):
        assert daemon.run(*wrong).returncode == 2


@pytest.mark.parametrize("bad", ['{"role": "user"', '{"role": "wizard", "content": ""}'])
def test_a_bad_line_on_stdin_is_named_and_nothing_is_appended(daemon, bad):
    done = daemon.run("append", "k", input=f"{json.dumps(user())}\n\n{bad}\n")
    assert (done.returncode, "line 3" in done.stderr) == (1, True)
    assert daemon.json("list", "--json") == []


@pytest.mark.parametrize("kind", ["json", "jsonl"])
def test_exports_import_back_whole(daemon, second, kind):
    odd = "a\u2028b\u2029c\x85d \ud83d"
    messages = [user(odd, big=2**70, timestamp="2020-01-01T00:00:00Z"), calling("c", text=odd), result("c"), *chat(30)]
    daemon.call("session.append", session="k", messages=messages)
    daemon.call("session.title", session="k", title="half \ud83d")
    daemon.out("compact", "k")
    daemon.out("append", "old", "hello")
    daemon.out("archive", "old")
    everything = daemon.json("export", "--all")
    assert everything[1]["messages"][0]["content"] == odd.replace("\ud83d", "\ufffd")
    daemon.out("export", "--all", "--format", kind, "--output", daemon.home / "out")
    piped = daemon.out("export", "--all", "--format", kind)

    assert {entry["outcome"] for entry in second.json("import", "-", "--json", input=piped)["sessions"]} == {"created"}
    for store in (second, daemon):
        assert store.out("import", daemon.home / "out").count("Already have") == 2
        assert store.json("export", "--all") == everything


def test_one_unusable_log_neither_stops_a_backup_nor_holds_its_key(daemon):
    daemon.out("append", "good", "hello")
    bad = daemon.json("append", "bad", "hello", "--json")["id"]
    (daemon.store / f"sessions/{bad}.jsonl").write_text("")
    for has_restarted in (False, False, True):
        if has_restarted:
            daemon.out("stop")
            daemon.start()
        done = daemon.run("export", "--all")
        assert (done.returncode, bad in done.stderr, len(json.loads(done.stdout))) == (1, True, 1)
    assert "Started" in daemon.out("append", "bad", "again")


def test_markdown_keeps_tool_output_inside_its_fence(daemon):
    daemon.call("session.append", session="k", messages=[user(), calling("c"), result("c", "```\n# no heading")])
    daemon.out("export", "k", "-o", "k.md")
    assert "````\n```\n# no heading\n````" in (daemon.home / "k.md").read_text()


def test_import_names_the_file_and_line_that_it_cannot_read(daemon):
    (daemon.home / "t.jsonl").write_text(f"{json.dumps(user())}\noops\n")
    done = daemon.run("import", "t.jsonl")
    assert (done.returncode, "1 message" in done.stdout, "sessions: t.jsonl:2: " in done.stderr) == (1, True, True)


def test_stored_text_never_acts_on_a_terminal(daemon):
    daemon.call(
        "session.append",
        session=HOSTILE,
        messages=[user(HOSTILE, name=HOSTILE), calling(HOSTILE, name=HOSTILE), assistant(HOSTILE)],
    )
    daemon.call("session.title", session=HOSTILE, title="[bold red]loud[/] \x1b[2J")
    for command in (
        ["list"],
        ["show"],
        ["tail"],
        ["context"],
        ["search", "loud"],
        ["compact"],
        ["list", "--json"],
        ["export", "--all", "-f", "md"],
    ):
        for shown in (daemon.on_terminal(*command), daemon.out(*command)):
            assert not any(active in shown for active in ("\x1b]", "\x1b[2J", "\x07", "\x9b", "\u202e")), command
    assert "[bold red]loud[/]" in daemon.on_terminal("list")
    assert "\x1b[32mactive" in daemon.on_terminal("list")
    assert "\x1b" not in daemon.out("show")


def test_tail_follows_across_a_restart(daemon):
    daemon.out("append", "k", "one")
    tail = daemon.spawn("sessions", "tail", "k", "-f", "--json", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    texts = (line["content"] for line in map(json.loads, tail.stdout) if "role" in line)
    assert next(texts) == "one"
    daemon.out("append", "k", "two")
    assert next(texts) == "two"
    daemon.kill()
    daemon.start()
    daemon.out("append", "k", "three")
    assert next(texts) == "three"


def test_every_command_has_help(scratch):
    short, overview = scratch.out("--help").replace(",", "").split(), scratch.out("help", "all")
    for name in COMMANDS:
        assert f"\n  {name} " in overview and name in short
        assert scratch.out(name, "--help").startswith(f"usage: sessions {name}")


def test_every_action_has_help(scratch):
    groups = {name: command for name, command in COMMANDS.items() if isinstance(command, Group)}
    for name, group in groups.items():
        for action in group.actions:
            assert scratch.out(name, action, "--help").startswith(f"usage: sessions {name} {action}")


def test_bash_completes_commands_and_sessions(daemon):
    daemon.out("append", "billing", "hello")

    def complete(line):
        script = 'eval "$(sessions completion bash)"; COMP_LINE=$1; COMP_POINT=${#1}'
        script += "; _python_argcomplete sessions; echo ${COMPREPLY[@]}"
        return daemon.out("-c", script, "-", line, program="bash").split()

    assert complete("sessions arc") == ["archive"]
    assert complete("sessions show bi") == ["billing"]


def test_listing_imports_nothing_heavy(daemon):
    imported = daemon.run("-X", "importtime", f"{sys.prefix}/bin/sessions", "list", "--json", program="python").stderr
    assert "sessiond.client.transport.connection" in imported
    assert not [
        name for name in ("rich", "msgspec", "orjson", "asyncio", "dataclasses", "jinja2") if f" {name}\n" in imported
    ]


def test_a_real_pi_transcript_stays_intact(daemon):
    path = shared("data/pi/before-compaction.jsonl")
    daemon.out("import", path)
    (entry,) = daemon.json("list", "--json")
    assert entry["title"] in daemon.out("show", entry["id"][:6])
    done = daemon.json("compact", "--json")
    assert done["tokens_after"] < done["tokens_before"] / 10
    messages = daemon.json("export", entry["id"])["messages"]
    roles = [message["role"] for message in messages]
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    assert (roles.count("user"), len(calls), roles.count("tool")) == (55, 454, 448)

    records = [record["message"] for record in map(json.loads, path.read_bytes().splitlines()) if "message" in record]
    originals = [record["content"] for record in records if "content" in record]

    def texts(parts):
        parts = [{"text": parts}] if isinstance(parts, str) else parts
        return list(filter(None, (part.get("text", part.get("thinking")) for part in parts)))

    assert list(map(texts, contents(messages))) == list(map(texts, originals))
    assert [call["arguments"] for call in calls] == [
        part["arguments"] for parts in originals for part in parts if "arguments" in part
    ]


def test_a_near_miss_is_told_what_to_do(daemon):
    daemon.out("append", "billing", "word " * 3000)
    assert "raise the budget" in daemon.run("context", "billing", "--budget", 5).stderr
    daemon.out("delete", "billing")
    for command, advice in {
        "restore billing": "undelete",
        "rm billing": '"delete"',
        "frobnicate": "--help",
        "unfollow cluade": '"claude"',
        "flag billing": "sessions flag list",
    }.items():
        assert advice in daemon.run(*command.split()).stderr
    with pytest.raises(Invalid, match="one of claude, codex"):
        daemon.call("follow.add", agents=["claude-code"])
