import json
import shutil

import pytest
from compatibility import stores

from sessiond.daemon.admin.migrate import migrate
from sessiond.protocol.locations import STORES, locate
from sessiond.state.log.events import Event
from sessiond.storage.log.admin import all_logs
from sessiond.storage.log.files.backend import FileBackend
from support.embedded import Embedded
from support.postgres import settings_for
from support.talk import user

WRITTEN = sorted(path.name for path in stores.FOLDER.iterdir())


def as_far_as(old, new):
    """Results may gain fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def without_chosen_headlines(answers):
    """A title that was given is stored. Other titles, and summaries, are chosen anew from the messages."""
    for entry in answers["session.list"]["sessions"]:
        lines = answers[f"session.log {entry['id']}"]["lines"]
        if not any(line.get("type") == "title" for line in lines):
            entry["title"] = entry["title"] is not None
        del entry["summary"]
    return answers


@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize("name", WRITTEN)
def test_a_store_that_a_release_wrote_opens_whole_and_goes_on(clock, home, name, kind):
    shutil.copytree(stores.FOLDER / name / ("files" if kind == "postgres" else kind), home / "store")
    (home / "store/config.toml").write_text(settings_for(home / "store", kind))
    if kind == "postgres":
        migrate(locate({"SESSIOND_HOME": str(home / "store")}), kind, False, False, lambda *_: None)
    expected = without_chosen_headlines(json.loads((stores.FOLDER / name / "answers.json").read_bytes()))
    with Embedded(home / "store") as app:
        assert as_far_as(expected, without_chosen_headlines(stores.answers(app))) == expected
        assert app.call("search", query="重启")["hits"] and app.call("daemon.status")["problems"] == []
        app.call("session.undelete", session="trashed")
        app.append("everything", user("And now?"))
        assert "Use Redis" in json.dumps(app.context("everything"))


def test_those_stores_have_every_kind_of_event():
    backends = [FileBackend(stores.FOLDER / name / "files") for name in WRITTEN]
    lines = [json.loads(raw) for backend in backends for log in all_logs(backend) for raw in backend.dump(log)]
    types = {line.get("type") for line in lines}
    assert {kind.__struct_config__.tag for kind in Event.__subclasses__()} <= types
