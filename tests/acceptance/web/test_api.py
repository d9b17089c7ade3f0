import json
import socket
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest
from openapi_spec_validator import validate

from sessiond.protocol.limits import REQUEST_BYTES
from sessiond.protocol.methods.registry import METHODS
from support.dashboard import Dashboard
from support.everything import fill
from support.scratch import eventually
from support.talk import assistant, contents, user


def refusal(response):
    return response.status_code, response.json()["error"]["kind"]


def events_of(response):
    return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def test_every_method_answers_as_the_description_says(web):
    validate(described := web.http.get("/api/openapi.json").json())

    class OverHttp:
        def call(self, method, **params):
            operation = described["paths"][f"/api/{method}"]["post"]
            response = web.http.post(f"/api/{method}", json=params)
            assert response.status_code == 200, response.text
            for value, part in ((params, operation["requestBody"]), (response.json(), operation["responses"]["200"])):
                jsonschema.validate(value, part["content"]["application/json"]["schema"] | described)
            return response.json()

    fill(over_http := OverHttp())
    for method in ("session.timeline", "session.describe", "session.checkpoints", "delegation.list"):
        assert over_http.call(method, session="everything")
    assert over_http.call("store.stats")["days"][-1]["sessions"] > 0
    offered = {path.removeprefix("/api/") for path in described["paths"]} & METHODS.keys()
    assert offered == {name for name, one in METHODS.items() if not (one.local or one.own_connection)}


def test_nothing_that_acts_on_the_host_can_be_reached(web, daemon):
    for name in [name for name, one in METHODS.items() if one.local or one.own_connection]:
        assert refusal(web.http.post(f"/api/{name}", json={"path": str(daemon.home)})) == (404, "not_found")
    daemon.call("session.append", session="k", messages=[user()])
    for method in ("session.configure", "session.compact"):
        for setting in ("summarizer_command", "summarizer_url"):
            response = web.http.post(f"/api/{method}", json={"session": "k", "settings": {setting: "http://h/touch"}})
            assert refusal(response) == (400, "invalid")
    for path in ("/static/%2e%2e/auth.py", "/static/..%2fauth.py", "/static//etc/passwd"):
        assert web.http.get(path).status_code == 404
    assert web.http.get("/api/health").json()["status"] == "ok"


def test_the_short_routes_take_typed_queries(web):
    messages = [user("Launch in 2026", big=2**70), assistant("true")]
    made = web.http.post("/api/sessions/2026/messages", json={"messages": messages}).json()
    assert web.http.get("/api/sessions/2026").json()["id"] == made["id"]
    assert len(web.http.get("/api/sessions?status=idle&status=active&limit=1&detail=true").json()["sessions"]) == 1
    assert web.http.get("/api/sessions?status=idle").json() == {"sessions": [], "cursor": None}
    assert web.http.get("/api/sessions?key=*").json()["sessions"]
    assert web.http.get("/api/sessions?key=none*").json()["sessions"] == []
    assert contents(web.http.get("/api/sessions/2026/messages?last=1").json()["messages"]) == ["true"]
    assert [len(web.http.get(f"/api/search?query={word}").json()["hits"]) for word in ("2026", "true")] == [1, 1]
    assert web.http.get("/api/sessions/2026/export").json()["messages"][0]["big"] == 2**70
    assert web.http.post("/api/session.provenance", json={"session": "2026"}).json()["turns"][0]["client"] == "http"


def test_a_download_for_reading_is_masked_unless_told(web):
    web.http.post("/api/session.append", json={"session": "k", "messages": [user("DB_PASSWORD=hunter2")]})
    has_secret = {"md": False, "html": False, "md&redact=false": True, "json": True, "jsonl&redact=true": False}
    for query, expected in has_secret.items():
        text = web.http.get(f"/api/sessions/k/export?format={query}").text
        assert ("hunter2" in text, "[REDACTED]" in text) == (expected, not expected), query


def test_a_refusal_has_its_status_and_names_the_cause(web):
    web.http.post("/api/session.append", json={"session": "k", "messages": [user()]})
    stale = json.dumps({"session": "k", "messages": [user()], "expected_seq": 0})
    for verb, path, body, status, cause in [
        ("GET", "sessions?limit=many", "", 400, "limit"),
        ("GET", "sessions?limt=1", "", 400, "limt"),
        ("GET", "sessions/none", "", 404, "none"),
        ("GET", "sessions/k/export?format=pdf", "", 400, "format"),
        ("GET", "events?session=none", "", 404, "none"),
        ("GET", "session.list", "", 405, "POST"),
        ("POST", "session.lst", "", 404, "session.list"),
        ("POST", "session.list?limit=1", "", 400, "body"),
        ("POST", "session.list", "{", 400, "JSON"),
        ("POST", "session.list", "[]", 400, "object"),
        ("POST", "session.list", b'{"cursor": "\xff"}', 400, "UTF-8"),
        ("POST", "session.list", '{"limit": NaN}', 400, "NaN"),
        ("POST", "session.list", '{"a":' + "[" * 5000 + "]" * 5000 + "}", 413, "deep"),
        ("POST", "session.append", stale, 409, "expected_seq"),
        ("POST", "session.append", iter([b" " * REQUEST_BYTES, b"{}"]), 413, "MiB"),
    ]:
        response = web.http.request(verb, f"/api/{path}", content=body)
        assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True), response.text


def test_events_are_streamed_and_go_on_after_a_restart_or_a_reconnection(web, daemon):
    first = daemon.call("session.append", session="k", messages=[user("One")])
    with web.http.stream("GET", "/api/events") as every, web.http.stream("GET", "/api/events?session=k") as one:
        assert one.headers["content-type"].startswith("text/event-stream")
        daemon.call("session.append", session="k", messages=[user("Two")])
        own = events_of(one)
        assert next(events_of(every)) == (second := next(own))
        assert (second["session"], second["line"]["content"]) == (first["id"], "Two")
        daemon.kill()
        assert refusal(web.http.get("/api/health")) == (503, "unavailable")
        assert "not available" in web.http.get("/").text
        daemon.start()
        daemon.call("session.append", session="k", messages=[user("Three")])
        assert next(own)["line"]["content"] == "Three"
    with web.http.stream("GET", "/api/events?session=k", headers={"Last-Event-ID": str(first["seq"])}) as again:
        assert next(events_of(again)) == second


def test_everything_needs_the_token(web):
    for path in ("/", "/sessions", "/changes", "/static/page.js", "/api/health", "/api/openapi.json", "/?token=wrong"):
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}):
            assert web.anonymous.get(path, headers=headers).status_code == 401
    assert refusal(web.anonymous.get(f"/api/sessions?token={web.token}")) == (401, "unauthorized")
    welcome = web.anonymous.get(f"{web.origin}//h.invalid/?a=1&token={web.token}")
    assert (welcome.status_code, welcome.headers["location"]) == (303, "/h.invalid/?a=1")
    assert "HttpOnly" in (cookie := welcome.headers["set-cookie"]) and web.token not in cookie
    assert web.anonymous.get("/api/sessions").status_code == 200
    policy = web.anonymous.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and "http" not in policy


def test_host_and_origin_are_checked(web, daemon):
    web.anonymous.get(web.link)
    form = {"key": "k", "content": "Hi"}
    for headers in (
        {"Host": "rebound.invalid", "Origin": "http://rebound.invalid"},
        {"Host": "127.0.0.1.rebound.invalid"},
        {"Host": "rebound.invalid@127.0.0.1"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ):
        for client in (web.http, web.anonymous):
            assert refusal(client.post("/do/start", data=form, headers=headers)) == (403, "forbidden")
            assert client.get("/api/sessions", headers=headers).status_code == 403
    assert web.anonymous.post("/do/start", data=form).status_code == 403
    assert daemon.call("session.list")["sessions"] == []
    assert web.anonymous.post("/do/start", data=form, headers={"Origin": web.origin}).status_code == 303
    assert web.http.get("/", headers={"Host": "localhost:2222"}).status_code == 200


def test_another_address_needs_a_token_that_was_set(daemon):
    done = daemon.run("web", "--host", "0.0.0.0", "--no-browser")
    assert done.returncode == 1 and "SESSIOND_WEB_TOKEN" in done.stderr
    daemon.env["SESSIOND_WEB_TOKEN"] = "a b&c"
    with closing(Dashboard(daemon, "--allow-host", "proxy.invalid")) as web:
        assert web.origin.startswith("http://127.0.0.1:") and web.link == f"{web.origin}/"
        assert web.http.get("/api/health", headers={"Host": "proxy.invalid"}).status_code == 200


def test_a_port_in_use_is_named(daemon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = daemon.run("web", "--port", port := taken.getsockname()[1])
    assert done.returncode == 1 and f"port {port} is in use" in done.stderr


@pytest.mark.parametrize("opens", [True, False])
def test_the_browser_is_not_given_the_token_as_an_argument_and_a_stop_leaves_nothing(daemon, opens):
    (browser := daemon.home / "browser").write_text('#!/bin/sh\nprintf %s "$1" > "$HOME/opened"')
    browser.chmod(0o700)
    daemon.env["BROWSER"] = str(browser)
    web = Dashboard(daemon, *["--no-browser"] * (not opens))
    assert web.http.get("/").status_code == 200
    if opens:
        page = daemon.home / eventually((daemon.home / "opened").read_text).removeprefix("file://")
        assert web.token in page.read_text() and page.stat().st_mode & 0o077 == 0
    with web.http.stream("GET", "/changes") as stream:
        web.process.terminate()
        assert stream.read().startswith(b"retry")
    assert (web.process.wait(30), "Traceback" in web.close()) == (0, False)
    assert not (page if opens else daemon.home / "opened").exists()


def test_it_starts_no_daemon_after_its_own_start_and_streams_leave_no_connections(scratch):
    del scratch.env["SESSIOND_AUTOSTART"]
    with closing(Dashboard(scratch)) as web:
        open_files = Path(f"/proc/{web.process.pid}/fd")
        for _ in range(30 if open_files.exists() else 0):
            with socket.create_connection(("127.0.0.1", web.http.base_url.port)) as raw:
                raw.sendall(
                    f"GET /api/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {web.token}\r\n\r\n".encode()
                )
        assert web.http.get("/api/health").status_code == 200
        eventually(lambda: not open_files.exists() or len(list(open_files.iterdir())) < 20)
        scratch.out("stop")
        assert refusal(web.http.get("/api/health")) == (503, "unavailable")


@pytest.mark.parametrize("move", ["session.clear", "session.delete", None])
def test_a_stream_of_a_key_resumes_in_the_session_where_it_was(web, daemon, move):
    def event_ids(response):
        return (line[4:] for line in response.iter_lines() if line.startswith("id: "))

    daemon.call("session.append", session="k", messages=[user("Seen")] * 5)
    with web.http.stream("GET", "/api/events?session=k&after=5") as first:
        last_id = next(event_ids(first))
    daemon.call("session.append", session="k", messages=[user("Old")])
    if move:
        daemon.call(move, session="k")
    with web.http.stream("GET", "/api/events?session=k&after=5", headers={"Last-Event-ID": last_id}) as again:
        daemon.call("session.append", session="k", messages=[user("New"), *[user("Last")] * 9])
        said = (event["line"]["content"] for event in events_of(again) if "role" in event["line"])
        missed = [text for text in iter(said.__next__, "Last") if text != "Seen"]
    assert missed == (["New"] if move == "session.delete" else ["Old", "New"])
