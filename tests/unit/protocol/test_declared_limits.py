from typing import get_type_hints

import msgspec.inspect as types
import pytest

from sessiond.protocol import config
from sessiond.protocol.errors import Invalid
from sessiond.protocol.methods.registry import METHODS
from sessiond.state.log.message_limits import LimitedMessage
from sessiond.state.log.messages import Message

SIZED = (types.StrType, types.CollectionType, types.DictType)


def unlimited_in(kind, path):
    """The paths of the strings, lists and maps in a type that have no limit."""
    if isinstance(kind, SIZED) and kind.max_length is None:
        yield path
    for field in getattr(kind, "fields", ()):
        yield from unlimited_in(field.type, f"{path}.{field.name}")
    inner = [getattr(kind, name) for name in ("type", "item_type", "key_type", "value_type") if hasattr(kind, name)]
    for part in (*inner, *getattr(kind, "types", ()), *getattr(kind, "item_types", ())):
        yield from unlimited_in(part, path)


def test_every_string_list_and_map_of_every_method_has_a_limit():
    unlimited = [
        path for name, method in METHODS.items() for path in unlimited_in(types.type_info(method.params), name)
    ]
    assert unlimited == [], "declare each with a type of methods/declaration.py, or with `at_most`"


def test_every_string_list_and_map_of_a_message_has_a_limit():
    assert list(unlimited_in(types.type_info(LimitedMessage), "")) == []
    sized = {path.split(".")[1] for path in unlimited_in(types.type_info(Message), "")}
    assert sized - {"_sd"} == set(get_type_hints(LimitedMessage))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (2 << 20), "over 1 MiB"),
        ("a" * 100_000 + " = 1", "no such setting"),
        ("a." * 2000 + "a = 1", "dots"),
        ("a = " + "[" * 2000, "not TOML"),
        ("keep_turns = " + "9" * 5000, "not TOML"),
        (f'summarizer_model = "{"m" * 100_000}"', "at most 65,536"),
    ],
    ids=range(6),
)
def test_a_config_file_past_a_limit_gets_a_short_error(tmp_path, text, cause):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(Invalid, match=cause) as refusal:
        config.load(tmp_path / "config.toml", {})
    assert len(str(refusal.value)) < 500
