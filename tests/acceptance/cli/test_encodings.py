"""Text in a legacy encoding, imported or piped to `append`."""

import json
import subprocess

from support.talk import contents, user

TEXTS = {
    "cp1251": "Привет! Подскажите, пожалуйста, когда открывается магазин?",
    "gbk": "你好，请问商店几点开门？我想买一些水果。",
    "shift_jis": "こんにちは。お店は何時に開きますか。",
    "cp1252": "Le café était fermé, alors nous sommes allés à la crêperie.",
}


def test_legacy_encodings_are_read_by_import_and_append(scratch):
    scratch.start()
    for encoding, text in TEXTS.items():
        as_json = json.dumps(user(text), ensure_ascii=False)
        path = scratch.home / f"{encoding}.txt"
        for data in (text, as_json):
            path.write_bytes(data.encode(encoding))
            with path.open("rb") as file:
                assert scratch.spawn("sessions", "append", encoding, "-", stdin=file).wait() == 0
        (imported,) = scratch.json("import", path, "--json")["sessions"]
        assert contents(scratch.call("session.read", session=encoding)["messages"]) == [text, text]
        assert contents(scratch.call("session.read", session=imported["id"])["messages"]) == [text]


def test_piped_text_in_two_encodings_is_refused(scratch):
    path = scratch.home / "mixed.txt"
    path.write_bytes("Привет\n".encode() + "café\n".encode("cp1252"))
    with path.open("rb") as file:
        command = scratch.spawn("sessions", "append", "k", "-", stdin=file, stderr=subprocess.PIPE, text=True)
        assert "line 2 is not UTF-8" in command.stderr.read()
    assert command.wait() != 0
