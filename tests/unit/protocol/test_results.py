import pkgutil
import subprocess
import sys
from importlib import import_module
from typing import get_origin, is_typeddict

import pytest

from sessiond.client import results as exported
from sessiond.protocol import results
from sessiond.protocol.methods.registry import METHODS

MODULES = [f"{results.__name__}.{module.name}" for module in pkgutil.iter_modules(results.__path__)]


def result_types():
    """Every TypedDict and type alias of `protocol.results`, by its name."""
    return {
        name: value
        for module in MODULES
        for name, value in vars(import_module(module)).items()
        if is_typeddict(value) or get_origin(value)
    }


def test_the_client_exports_every_result_type():
    assert {name: getattr(exported, name) for name in exported.__all__} == result_types()


def test_a_result_type_can_be_imported_from_the_client_without_msgspec():
    program = "import sys; from sessiond.client.results import Entry; assert 'msgspec' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("method", "text"),
    [
        ("session.get", "an `Entry`"),
        ("session.attach", "`{}`"),
        ("session.configure", "`{settings}`. `settings` are all that the session sets"),
        ("trash.list", "`{sessions: [TrashedEntry], cursor}`. `TrashedEntry` is `{...Entry, deletedAt}`"),
        (
            "store.purge",
            "`{purged, memories, left: Left}`. `left` is what may still hold their text."
            " `Left` is `{sessions: [Relative], backups, files}`. `Relative` is `{id, relation}`",
        ),
    ],
)
def test_a_result_is_described_from_its_type(method, text):
    assert METHODS[method].result == text


def test_a_description_marks_optional_fields_and_explains_each_type_once():
    text = METHODS["session.brief"].result
    assert "assembly?" in text
    assert (text.count("[Record]"), text.count("`Record` is")) == (3, 1)
