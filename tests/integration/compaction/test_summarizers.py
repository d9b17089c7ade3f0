import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from sessiond.daemon.compaction.summarizers import http
from sessiond.protocol.errors import Invalid
from support.scratch import eventually
from support.talk import calling, chat, contents, result, user

TALK = [
    user("Never push to main."),
    calling("c", name="edit", path="/p/billing.py", text="round_cents()"),
    result("c"),
    *chat(30),
]
RECORDING = """
request = sys.stdin.read()
with open(sys.argv[1], "a") as file:
    file.write(request)
print(json.dumps({"summary": f"Up to seq {json.loads(request)['messages'][-1]['seq']}."}))
"""


def compact(app, **settings):
    return app.call("session.compact", session="k", **{"keep_messages": 2} | settings)


@pytest.fixture
def command(app, home):
    """Choose a Python script as the summarizer. It gives what the script was sent."""

    def choose(script, more=""):
        words = [sys.executable, "-c", f"import json, os, subprocess, sys, time\n{script}", str(home / "sent")]
        app.configure(
            f'compact_mode = "never"\nsummarizer = "command"\nsummarizer_command = {json.dumps(words)}\n{more}'
        )
        return lambda: (home / "sent").read_text().splitlines()

    return choose


def test_a_command_writes_the_text_and_the_exact_lists_follow(app, command):
    sent = command(RECORDING)
    app.append("k", *TALK)
    done = compact(app)
    assert (done["summarizer"], done["summary"][:13]) == ("command", "Up to seq 63.")
    assert all(exact in done["summary"] for exact in ("Never push to main.", "in /p:\n- billing.py"))
    app.append("k", *chat(2))
    compact(app)
    first, second = map(json.loads, sent())
    assert (first["previous_summary"], contents(first["messages"])) == (None, contents(TALK[:-2]))
    assert (second["previous_summary"], len(second["messages"])) == ("Up to seq 63.", 4)


def test_long_history_goes_in_pieces_with_nothing_left_out(app, command):
    sent = command(RECORDING, "max_input_characters = 5000")
    talk = [*TALK, user('"é" ' * 2000), *chat(2)]
    app.append("k", *talk)
    assert compact(app)["fallback"] is None
    requests = list(map(json.loads, sent()))
    assert len(requests) > 4
    assert max(map(len, sent())) <= 5000
    assert "".join(text for request in requests for text in contents(request["messages"])) == "".join(
        contents(talk[:-2])
    )
    assert requests[1]["previous_summary"] == f"Up to seq {requests[0]['messages'][-1]['seq']}."


def test_what_the_cap_on_calls_leaves_out_is_told_by_the_built_in_summary(app, command):
    sent = command(RECORDING, "max_input_characters = 3000\nsummarizer_max_calls = 2")
    app.append("k", *TALK)
    assert compact(app)["summarizer"] == "command"
    first, _ = map(json.loads, sent())
    assert "Never push to main." in first["previous_summary"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sys.exit('out of memory')", "status 1: out of memory"),
        ("time.sleep(60)", "over 2s"),
        ("", "printed nothing"),
        ("print('Sure! Here it is')", "not JSON"),
        ("print(json.dumps({'summary': ' '}))", "empty"),
        ("print(json.dumps({'summary': 'word ' * 9000}))", "the limit is 5000"),
        ("while True: print('x' * 9999)", "far more"),
    ],
)
def test_a_failing_command_falls_back_and_says_why(app, command, script, cause):
    command(script, 'summarizer_timeout = "2s"' if "sleep" in script else "")
    session = app.append("k", *TALK)["id"]
    done = compact(app)
    assert (done["summarizer"], cause in done["fallback"], "Never push" in done["summary"]) == ("built-in", True, True)
    assert cause in app.lines(session)[-2]["fallback"]
    assert cause in app.call("daemon.status")["problems"][0]
    assert len(app.read("k")) == len(TALK)


def test_a_blocked_command_holds_up_no_append_and_dies_with_the_daemon(app, command, home):
    sent = command(
        "open(sys.argv[1], 'w').write(f'{os.getpid()}\\n'); time.sleep(60)", "keep_messages = 2\ncontext_window = 2000"
    )
    session = app.append("k", *TALK, settings={"compact_mode": "auto"})["id"]
    app.until(lambda: (home / "sent").exists() and sent())
    assert [app.append("k", user(word))["status"] for word in "xyz"] == ["compacting"] * 3
    assert contents(app.context("k"))[-3:] == list("xyz")
    app.stop()
    assert app.states(session)[-1][:2] == ("active", "interrupted")
    assert eventually(lambda: not os.path.exists(f"/proc/{sent()[0]}"))


def test_no_request_can_name_a_command_or_an_address(app):
    app.append("k", user())
    for name in ("summarizer", "summarizer_command", "summarizer_url", "summarizer_api_key", "tokenizer"):
        for method in ("session.compact", "session.configure"):
            with pytest.raises(Invalid, match=r"config\.toml"):
                app.call(method, session="k", settings={name: "command"})


@pytest.fixture
def endpoint(app, monkeypatch):
    """A scripted server on loopback. `answer` makes a status, a body and any headers of a request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.seen.append((self.path, self.headers["Authorization"], request))
            status, body, *headers = server.answer(request)
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        app.configure(
            f'summarizer = "openai"\nsummarizer_url = "http://127.0.0.1:{server.server_port}/v1/"\n'
            'summarizer_model = "small"\nsummarizer_api_key = "sk-secret"\nsummarizer_window = 8000'
        )
        yield server
        server.shutdown()


def completion(text, finish_reason="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}


def test_an_endpoint(app, endpoint):
    endpoint.answer = lambda _: completion("Billing was fixed.")
    app.append("k", *TALK)
    done = compact(app)
    assert (done["summarizer"], done["summary"].splitlines()[0]) == ("openai:small", "Billing was fixed.")
    path, authorization, request = endpoint.seen[0]
    assert (path, authorization, request["model"]) == ("/v1/chat/completions", "Bearer sk-secret", "small")
    assert "Never push to main." in request["messages"][1]["content"]


def summary_after(app, endpoint, *answers):
    """The outcome of a compaction in which the endpoint gives these answers in turn, and then the last again."""
    endpoint.answer = lambda _: answers[min(len(endpoint.seen), len(answers)) - 1]
    app.append("k", *TALK)
    done = compact(app)
    return done["summary"].splitlines()[0] if done["fallback"] is None else done["fallback"]


@pytest.mark.one_backend
@pytest.mark.parametrize(
    ("content", "summary"),
    [
        ("<think>Let me see.</think>Fixed.", "Fixed."),
        ("Let me see.\n</think>\n\nFixed.", "Fixed."),
        ("Hm.</think>Fixed the </think> bug.", "Fixed the </think> bug."),
        ("Fixed the `</think>` bug.", "Fixed the `</think>` bug."),
    ],
)
def test_reasoning_is_left_out(app, endpoint, content, summary):
    assert summary_after(app, endpoint, completion(content)) == summary


@pytest.mark.one_backend
def test_a_reply_that_is_cut_off_is_asked_for_again_in_fewer_words_with_more_tokens(app, endpoint):
    assert summary_after(app, endpoint, completion("First, bil", "length"), completion("Fixed.")) == "Fixed."
    first, second = (request for _, _, request in endpoint.seen[:2])
    first_words, second_words = (int(request["messages"][1]["content"].split()[-2]) for request in (first, second))
    assert second_words < first_words
    assert first["max_tokens"] < second["max_tokens"] <= 8000 // 5


@pytest.mark.one_backend
@pytest.mark.parametrize(("reason", "problem", "calls"), [("length", "cut off", 2), ("content_filter", "filter", 1)])
def test_a_reply_with_text_missing_is_never_the_summary(app, endpoint, reason, problem, calls):
    assert problem in summary_after(app, endpoint, completion("Half of it.", reason))
    assert len(endpoint.seen) == calls


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the summarizer would have waited before each retry."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(http, "asyncio", SimpleNamespace(sleep=sleep))
    return asked


@pytest.mark.one_backend
@pytest.mark.parametrize(
    ("busy", "seconds"),
    [
        ((429, {}, ("Retry-After", "7")), 7),
        ((429, {}, ("Retry-After", "7"), ("Retry-After-Ms", "6500")), 6.5),
        ((503, {}, ("Retry-After", "Mon, 06 Apr 2026 08:00:20 GMT")), 20),
        ((500, {}, ("Retry-After", "soon")), 0.5),
        ((502, {}), 0.5),
    ],
)
def test_a_busy_endpoint_is_tried_again_when_it_says(clock, app, endpoint, waits, busy, seconds):
    assert summary_after(app, endpoint, busy, completion("Fixed.")) == "Fixed."
    assert waits == [seconds]


@pytest.mark.one_backend
@pytest.mark.parametrize(("answer", "calls"), [((503, {}), 3), ((429, {}, ("Retry-After", "3600")), 1), ((401, {}), 1)])
def test_retries_end(app, endpoint, waits, answer, calls):
    assert f"answered {answer[0]}" in summary_after(app, endpoint, answer)
    assert len(endpoint.seen) == calls


def test_an_endpoint_with_a_smaller_window_or_another_name_for_length(app, endpoint):
    def answer(request):
        if "max_tokens" in request:
            return 400, {"error": {"message": "Use 'max_completion_tokens' instead."}}
        if len(request["messages"][1]["content"]) > 5000:
            return 400, {"error": {"message": "This model's maximum context length is exceeded."}}
        return completion("Fine.")

    endpoint.answer = answer
    app.append("k", *TALK)
    assert compact(app)["fallback"] is None


@pytest.mark.parametrize(
    "answer", [(401, {"error": "bad key sk-secret"}), (200, {"choices": []}), completion(None), (413, {})]
)
def test_a_failing_endpoint_falls_back_and_the_key_is_never_shown(app, endpoint, answer, caplog):
    endpoint.answer = lambda _: answer
    session = app.append("k", *TALK)["id"]
    done = compact(app)
    assert (done["summarizer"], len(endpoint.seen) <= 16) == ("built-in", True)
    assert "sk-secret" not in str(
        [done, app.lines(session), app.call("daemon.status"), app.call("daemon.config"), caplog.text]
    )


def test_a_fault_outside_http_falls_back_too(app, endpoint, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/absent")
    endpoint.answer = lambda _: completion("Fine.")
    app.append("k", *TALK)
    assert (compact(app)["summarizer"], endpoint.seen) == ("built-in", [])


def test_the_length_that_a_command_is_told_fits_in_any_script_and_the_lists_always_do(app, command):
    command("print(json.dumps({'summary': '鬱' * (json.load(sys.stdin)['max_characters'] // 2)}))")
    app.append("k", TALK[0], *[user("数据库连接总是断开。" * 20)] * 30)
    assert compact(app)["fallback"] is None
    command("print(json.dumps({'summary': 'word ' * 199}))")
    summary = compact(app, keep_messages=1, summary_characters=1000)["summary"]
    assert (summary[:4], "Never push to main." in summary, len(summary) <= 1000) == ("word", True, True)
