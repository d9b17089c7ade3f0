import re
from pathlib import Path

from support import tiny_model
from support.scratch import eventually
from support.talk import user
from support.transcripts import claude_chat, claude_path, put


def fill(daemon):
    said = claude_chat(
        "The invoice is late", "It went out today", "Another invoice is late, too late", cwd=str(daemon.home / "shop")
    )
    daemon.call("session.import", path=str(put(claude_path(daemon.home), said)))
    daemon.call("session.append", session="zoo", messages=[user("The walrus ate an invoice, and so it was late")])


def plain(shown):
    return re.sub(r"\x1b\[\d+m|\r", "", shown)


def test_a_terminal_has_hits_by_session_and_a_pipe_has_a_row_for_each(daemon):
    fill(daemon)
    lines = plain(daemon.on_terminal("search", "invoice", "late")).splitlines()
    headings = [number for number, line in enumerate(lines) if re.match(r"\w.* \d{4}-\d\d-\d\d$", line)]
    assert headings == [0, 6] and "The invoice is late  claude, ~/shop, 20" in lines[0]
    assert [len(row.split("\t")) for row in daemon.out("search", "invoice", "late").splitlines()] == [5] * 3


def test_partial_matches_are_said_to_be_so(daemon):
    fill(daemon)
    daemon.call("memory.remember", scope="s", content="We deploy on Tuesdays")
    done = daemon.run("search", "what", "did", "the", "walrus", "swallow")
    assert "The walrus ate" in done.stdout and "No message has every word" in done.stderr
    assert daemon.run("search", "walrus").stderr == ""
    assert daemon.out("search", "walrus", "swallow", "--mode", "words") == ""
    done = daemon.run("memory", "recall", "s", "deploy", "day")
    assert "We deploy on Tuesdays" in done.stdout and "No item has every word" in done.stderr


def test_nothing_of_the_extra_is_loaded_until_it_is_turned_on(daemon):
    fill(daemon)
    daemon.out("search", "animal")
    daemon.out("memory", "recall", "s", "Which animal?")
    refused = daemon.run("search", "animal", "--mode", "meaning")
    assert refused.returncode and 'set embeddings = "local"' in refused.stderr
    libraries = Path(f"/proc/{daemon.process.pid}/maps")
    assert not re.search("numpy|onnxruntime|tokenizers", libraries.read_text())

    (daemon.store / "config.toml").write_text(tiny_model.settings_for(tiny_model.build(daemon.home / "model")))
    assert "The walrus ate" in eventually(lambda: daemon.out("search", "animal"))
    assert not re.search("onnxruntime|tokenizers", libraries.read_text())
