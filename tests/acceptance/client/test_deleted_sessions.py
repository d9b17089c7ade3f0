"""A subscription whose session is deleted goes on with its key, or ends."""

import json

import pytest

from sessiond.client import Client, NotFound
from support.talk import user

pytestmark = pytest.mark.both_transports


def test_one_by_key_goes_on_to_whichever_session_has_the_key_and_one_by_id_ends(served):
    with Client() as client:
        session = client.session("k")

        def say(text):
            session_id = session.append([user(text)])["id"]
            assert next(by_key)["content"] == text
            return session_id

        session.append([user("Before")])
        with session.subscribe() as by_key, client.session(session.get()["id"]).subscribe() as by_id:
            first = session.delete()["id"]
            with pytest.raises(NotFound, match="in the trash"):
                next(by_id)
            second = say("After a deletion")
            served.call("store.purge", sessions=[second])
            client.session_undelete(first)
            say("After an undelete")
            session.delete()
            third = session.append([user("Taken over")])["id"]
            client.session_undelete(first)
            assert next(by_key)["content"] == "Taken over"
            served.kill()
            served.start()
            client.session_delete(third)
            say("After a deletion that it did not hear of")


def test_a_stream_over_http_does_the_same(web, daemon):
    first = daemon.call("session.append", session="k", messages=[user()])["id"]
    with (
        web.http.stream("GET", "/api/events?session=k") as by_key,
        web.http.stream("GET", f"/api/events?session={first}") as by_id,
    ):
        daemon.call("session.delete", session="k")
        second = daemon.call("session.append", session="k", messages=[user("Anew")])["id"]
        assert "event: refused" in list(by_id.iter_lines())
        events = (json.loads(line[6:]) for line in by_key.iter_lines() if line.startswith("data: "))
        event = next(event for event in events if "role" in event["line"])
        assert (event["session"], event["line"]["content"]) == (second, "Anew")
