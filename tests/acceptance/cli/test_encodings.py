"""Text in a legacy encoding, imported or piped to `append`."""

import json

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
