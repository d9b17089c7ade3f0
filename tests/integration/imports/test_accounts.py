"""The exports of ChatGPT's and Claude.ai's accounts."""

import base64
import io
import json
import tracemalloc
import zipfile

import pytest

from sessiond.protocol.limits import MIB
from sessiond.storage.imports.accounts import chatgpt
from sessiond.storage.imports.report import Report
from sessiond.storage.imports.source import Source
from support.talk import user
from support.transcripts import texts

# The subject is the reading of a format, which is the same on any backend.
pytestmark = pytest.mark.one_backend

PNG = b"\x89PNG\r\n\x1a\nnot much of a picture"
FILE_ID = "file-" + "Ab3" * 8
ROOT = "00000000-0000-4000-8000-000000000000"
# Each message's name, which is also its text, and its parent. Prompts begin with a Q.
TREE = {"Q1": None, "A1": "Q1", "A2": "Q1", "Q2": "A2", "A3": "Q2"}


def gpt_message(role, content, name=None, recipient="all", **metadata):
    if isinstance(content, str):
        content = {"content_type": "text", "parts": [content]}
    return {"author": {"role": role, "name": name}, "content": content, "recipient": recipient, "metadata": metadata}


def gpt_line(*messages):
    """A conversation with no branches."""
    mapping = {f"n{n}": {"parent": f"n{n - 1}" if n else None, "message": one} for n, one in enumerate(messages)}
    return {"id": "talk", "title": None, "mapping": mapping, "current_node": f"n{len(messages) - 1}"}


def gpt_tree(tree, tip, day=1, title="Bread"):
    mapping = {"root": {"parent": None, "message": None}}
    for second, (name, parent) in enumerate(tree.items()):
        message = gpt_message("user" if name[0] == "Q" else "assistant", name) | {"create_time": 1.7e9 + second}
        mapping[name] = {"parent": parent or "root", "message": message}
    return {"id": "talk", "title": title, "update_time": 1.7e9 + day * 86400, "mapping": mapping, "current_node": tip}


def claude_message(sender, content, name="m", **fields):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {"uuid": name, "sender": sender, "text": "", "content": blocks, **fields}


def claude_tree(tree, tip, day=1, title="Bread"):
    messages = [
        claude_message("human" if name[0] == "Q" else "assistant", name, name, parent_message_uuid=parent or ROOT)
        | {"created_at": f"2026-01-01T00:00:{second:02}Z"}
        for second, (name, parent) in enumerate(tree.items())
    ]
    about = {"uuid": "talk", "name": title, "updated_at": f"2026-01-{day:02}T12:00:00Z"}
    return {**about, "chat_messages": messages, "current_leaf_message_uuid": tip}


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data if isinstance(data, bytes) else json.dumps(data))
    return packed.getvalue()


@pytest.fixture
def take_in(app, write):
    def outcome_of(conversation):
        done = app.take_in(write(json.dumps([conversation]), "conversations.json"))
        assert done["problems"] == []
        (entry,) = done["sessions"]
        return entry["outcome"], entry["added"]

    return outcome_of


def all_said(app):
    return [line["content"] for line in app.lines("talk") if "role" in line]


both_services = pytest.mark.parametrize("tree", [gpt_tree, claude_tree])


@both_services
@pytest.mark.parametrize(
    ("tip", "live"), [("A3", ["Q1", "A2", "Q2", "A3"]), ("A1", ["Q1", "A1"]), (None, ["Q1", "A2", "Q2", "A3"])]
)
def test_other_branches_are_kept_as_rewound(app, take_in, tree, tip, live):
    assert take_in(tree(TREE, tip)) == ("created", 5)
    assert texts(app.read("talk")) == live
    assert sorted(all_said(app)) == sorted(TREE)
    assert (app.get("talk")["title"], app.get("talk")["messageCount"]) == ("Bread", len(live))


@both_services
def test_a_later_export_extends_and_doubles_nothing(app, take_in, tree):
    first = tree(TREE, "A3")
    grown = TREE | {"Q3": "A1", "A4": "Q3"}
    take_in(first)
    assert take_in(first) == ("unchanged", 0)
    assert take_in(tree(grown, "A4", day=2, title="Rye bread")) == ("extended", 2)
    assert (texts(app.read("talk")), app.get("talk")["title"]) == (["Q1", "A1", "Q3", "A4"], "Rye bread")
    assert take_in(first) == ("unchanged", 0)

    app.call("session.title", session="talk", title="Mine")
    assert take_in(tree(grown, "A3", day=3)) == ("extended", 0)
    assert take_in(tree(grown, "A4", day=2)) == ("unchanged", 0)
    assert (texts(app.read("talk")), app.get("talk")["title"]) == (["Q1", "A2", "Q2", "A3"], "Mine")

    assert take_in(tree(grown | {"Q0": None}, "Q0", day=4)) == ("extended", 1)
    assert texts(app.read("talk")) == ["Q0"]
    assert sorted(all_said(app)) == sorted([*grown, "Q0"])
    assert len(app.entries()) == 1


@both_services
def test_exports_that_have_only_their_live_branch(app, take_in, tree):
    take_in(tree({"Q1": None, "A1": "Q1"}, "A1"))
    later = tree({"Q1": None, "A2": "Q1"}, "A2", day=2)
    assert [take_in(later), take_in(later)] == [("extended", 1), ("unchanged", 0)]
    assert texts(app.read("talk")) == ["Q1", "A2"]


@both_services
def test_what_was_appended_or_deleted_here_stays_so(app, take_in, write, tree):
    take_in(tree(TREE, "A3"))
    app.append("talk", user("Mine"))
    assert take_in(tree(TREE, "A3")) == ("unchanged", 0)
    assert texts(app.read("talk"))[-1] == "Mine"
    app.call("session.delete", session="talk")
    done = app.take_in(write(json.dumps([tree(TREE, "A3")])))
    assert (done["sessions"], done["problems"], app.entries()) == ([], [], [])
    assert "in the trash" in done["notes"][0]["message"]


@both_services
def test_a_deep_tree_and_a_circle_of_parents(app, take_in, tree):
    assert take_in(tree({"Q1": "A1", "A1": "Q1"}, "A1")) == ("created", 2)
    assert take_in(gpt_line(*(gpt_message("user", "Hi") for _ in range(1500))) | {"id": "deep"}) == ("created", 1500)


def test_chatgpts_kinds_of_content(app, take_in):
    take_in(
        gpt_line(
            gpt_message("system", "", is_visually_hidden_from_conversation=True),
            gpt_message("user", {"content_type": "user_editable_context", "user_instructions": "Be brief"}),
            gpt_message(
                "user",
                {"content_type": "multimodal_text", "parts": [{"content_type": "audio_transcription", "text": "Add"}]},
            ),
            gpt_message("assistant", {"content_type": "thoughts", "thoughts": [{"summary": "Sum", "content": "Easy"}]}),
            gpt_message("assistant", {"content_type": "code", "text": "print(1 + 1)"}, recipient="python"),
            gpt_message("tool", {"content_type": "tether_browsing_display", "result": ""}, name="python"),
            gpt_message("tool", {"content_type": "execution_output", "text": "2"}, name="python"),
            gpt_message("assistant", {"content_type": "hologram", "beam": "blue"}),
            gpt_message("assistant", "It is 2.", model_slug="gpt-x"),
        )
    )
    instructions, prompt, thought, call, result, reply = app.read("talk")
    assert (instructions["content"], instructions["origin"]) == ("Be brief", "injected")
    assert (prompt["content"], app.get("talk")["title"]) == ("Add", "Add")
    assert thought["content"] == [{"type": "reasoning", "text": "Sum\nEasy"}]
    assert call["tool_calls"] == [{"id": result["tool_call_id"], "name": "python", "arguments": "print(1 + 1)"}]
    assert (result["role"], result["content"]) == ("tool", "2")
    assert (reply["content"], reply["model"]) == ("It is 2.", "gpt-x")
    assert [line["record"]["content"]["beam"] for line in app.lines("talk") if line.get("unknown")] == ["blue"]
    assert app.call("daemon.status")["unknown_records"] == [{"agent": "chatgpt", "type": "hologram", "count": 1}]


def test_claudes_kinds_of_content(app, take_in):
    prompt = claude_message(
        "human",
        [{"type": "injected_prompt_block", "prompt": "It is May"}, {"type": "text", "text": "Check this"}],
        "p",
        attachments=[{"file_name": "plan.txt", "extracted_content": "Dig on Monday"}],
        files=[{"file_name": "plot.jpg"}],
    )
    blocks = [
        {"type": "thinking", "thinking": "Rain?"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "name": "search", "input": {"query": "rain"}},
        {"type": "tool_result", "name": "search", "content": [{"type": "knowledge", "title": "Dry", "url": "u"}]},
        {"type": "token_budget"},
        {"type": "text", "text": "Go ahead."},
    ]
    old_style = {"uuid": "o", "sender": "human", "text": "Thanks"}
    take_in({"uuid": "talk", "chat_messages": [prompt, claude_message("assistant", blocks, "r"), old_style]})
    added, attached, typed, call, result, reply, thanks = app.read("talk")
    assert [(one["content"], one["origin"]) for one in (added, attached)] == [
        ("It is May", "injected"),
        ("[Attached: plan.txt]\nDig on Monday", "injected"),
    ]
    assert typed["content"] == [{"type": "text", "text": "Check this"}, {"type": "attachment", "name": "plot.jpg"}]
    assert call["content"][0] == {"type": "reasoning", "text": "Rain?"}
    assert call["tool_calls"] == [{"id": result["tool_call_id"], "name": "search", "arguments": {"query": "rain"}}]
    assert texts([result, reply, thanks]) == ["Dry\nu", "Go ahead.", "Thanks"]


def test_a_reply_that_was_unfinished_is_amended(app, take_in):
    for text in ("It is", "It is done.", "It is"):
        take_in(gpt_line(gpt_message("user", "Well?"), gpt_message("assistant", text)))
    assert texts(app.read("talk")) == ["Well?", "It is done."]


def with_picture():
    picture = {"content_type": "image_asset_pointer", "asset_pointer": f"file-service://{FILE_ID}"}
    content = {"content_type": "multimodal_text", "parts": [picture, "What is it?"]}
    notes = {"id": f"{FILE_ID}x", "name": "notes.txt", "mime_type": "text/plain"}
    return gpt_line(gpt_message("user", content, attachments=[{"id": FILE_ID}, notes]))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("picture_name", [f"{FILE_ID}.dat", f"dalle-generations/{FILE_ID}-cat.png"])
def test_a_zip_with_its_pictures_and_other_files(app, write, nested, picture_name):
    data = zipped(
        {
            "conversations-000.json": [with_picture()],
            "conversations-001.json": [gpt_tree(TREE, "A3") | {"id": "second"}],
            "user.json": {"id": "user-1"},
            "shopping.json": [],
            picture_name: PNG,
            f"{FILE_ID}x-notes.txt": b"It purrs.",
            f"{FILE_ID}y-training.jsonl": user("An upload, and no conversation"),
        }
    )
    path = write(zipped({"Activity/Conversations.zip": data}) if nested else data, "export.zip")
    done = app.take_in(path)
    assert (done["problems"], [entry["id"] for entry in done["sessions"]]) == ([], ["talk", "second"])
    assert all(item["file"].startswith(f"{path}/") for item in done["sessions"] + done["notes"])
    notes, prompt = app.read("talk")
    assert notes["content"].endswith("It purrs.")
    assert base64.b64decode(prompt["content"][0]["source"]["data"]) == PNG
    assert list((app.home / "cache/unpacked").iterdir()) == []


def test_pictures_are_added_later_and_never_taken_away(app, write, take_in):
    def first_part():
        return app.read("talk")[-1]["content"][0]["type"]

    alone = gpt_line(with_picture()["mapping"]["n0"]["message"] | {"metadata": {}})
    take_in(alone)
    assert first_part() == "attachment"
    app.take_in(write(zipped({"conversations.json": [alone], f"{FILE_ID}.dat": PNG}), "export.zip"))
    assert take_in(alone) == ("unchanged", 0)
    assert first_part() == "image"


@pytest.mark.one_backend
@pytest.mark.parametrize("nested", [False, True])
def test_a_zip_that_unpacks_to_too_much_is_refused(app, write, monkeypatch, nested):
    monkeypatch.setattr("sessiond.storage.imports.decoding.UNPACKED_BYTES", 4 * MIB)
    data = zipped(dict.fromkeys("abc", b"\n" * 2 * MIB))
    done = app.take_in(write(zipped({"inner.zip": data}) if nested else data))
    assert "unpacks to over 4 MiB" in done["problems"][0]["message"]
    assert list((app.home / "cache/unpacked").iterdir()) == []


@pytest.mark.one_backend
def test_a_zip_that_is_damaged_or_names_other_folders(app, write, home):
    data = zipped({"../../../../out.json": [gpt_tree(TREE, "A3")], f"{home}/absolute.txt": b"x"})
    assert len(app.take_in(write(data))["sessions"]) == 1
    assert [*home.rglob("out.json"), *home.rglob("absolute.txt")] == []
    assert "cut short" in app.take_in(write(data[:-30]))["problems"][0]["message"]
    assert "out.json" in app.take_in(write(data[:70] + b"spoilt" + data[76:]))["problems"][0]["message"]


def test_a_large_export_is_read_a_conversation_at_a_time(tmp_path):
    path = tmp_path / "conversations.json"
    path.write_text(json.dumps([gpt_line(gpt_message("user", "word " * 20_000))] * 600))
    tracemalloc.start()
    try:
        transcripts = chatgpt.read(Source(path, Report(), tmp_path))
        assert sum(len(list(transcript.items)) for transcript in transcripts) == 1200
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2


def test_a_list_quotes_only_the_live_branch(app, take_in):
    tree = {"Quick loaf recipe wanted": None, "Add more yeast.": "Quick loaf recipe wanted"}
    tree["Add baking soda."] = "Quick loaf recipe wanted"
    for day, tip in enumerate(["Add more yeast.", "Add baking soda.", "Add more yeast."], 1):
        take_in(gpt_tree(tree, tip, day, title=None))
        assert [(entry["title"], entry["summary"]) for entry in app.entries()] == [("Quick loaf recipe wanted", tip)]
