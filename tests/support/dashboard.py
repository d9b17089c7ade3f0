"""A real `sessions web`, and text that would do harm if it became markup."""

import subprocess
from html.parser import HTMLParser

import httpx

HOSTILE = (
    '"\'><script>window.harmed=1</script><img src=x onerror="window.harmed=1"></textarea></title></pre></style>'
    " [a](javascript:window.harmed=1) ![b](http://127.0.0.1:9/b.png) <a href=//x.invalid>c</a>"
    " {{ 7*191 }} \u202e\x1b[2J"
)


class Dashboard:
    def __init__(self, scratch, *arguments):
        self.process = scratch.spawn(
            "sessions", "web", "--port", "0", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.stderr.read()
        self.origin = self.link.partition("?")[0].rstrip("/")
        self.token = scratch.env.get("SESSIOND_WEB_TOKEN") or httpx.URL(self.link).params["token"]
        self.anonymous = httpx.Client(base_url=self.origin, trust_env=False, timeout=60)
        self.http = httpx.Client(
            base_url=self.origin, trust_env=False, timeout=60, headers={"Authorization": f"Bearer {self.token}"}
        )

    def page(self, path):
        response = self.http.get(path, follow_redirects=True)
        assert response.status_code == 200, response.text
        return response.text

    def close(self):
        """What it said."""
        self.http.close(), self.anonymous.close()
        self.process.terminate()
        return self.process.communicate(timeout=30)[1]


def tags_in(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def assert_harmless(html):
    assert "\u202e" not in html and "\x1b" not in html and "1337" not in html.split()
    for tag, attributes in tags_in(html):
        assert tag not in ("iframe", "object", "embed", "base")
        assert not [name for name in attributes if name.startswith("on") or name == "style"], attributes
        assert tag != "script" or attributes["src"].startswith("/static/")
        assert attributes.get("src", "/static/").startswith(("/static/", "data:image/png;base64,")), attributes
        if (target := attributes.get("href", "#")).startswith("//") or not target.startswith(("/", "#")):
            assert tag == "a" and target.lower().startswith(("http://", "https://", "mailto:")), attributes
            assert "noreferrer" in attributes["rel"]


def fill_with_hostile_text(daemon):
    """In every field that a page shows. Returns the pages."""

    def of_it(method, **params):
        return daemon.call(method, session=session, **params)

    short = HOSTILE[:120]
    call = {"id": HOSTILE, "name": HOSTILE, "arguments": {HOSTILE: HOSTILE}}
    parts = [
        {"type": "text", "text": f"```{HOSTILE}\n{HOSTILE}\n```\n```html\n{HOSTILE}\n```"},
        {"type": "reasoning", "text": HOSTILE},
        {"type": HOSTILE},
        {"type": "image_url", "image_url": {"url": "http://127.0.0.1:9/a.png"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/svg+xml", "data": "AAAA"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": HOSTILE}},
    ]
    messages = [
        {"role": "system", "content": HOSTILE},
        {"role": "user", "content": HOSTILE, "name": HOSTILE, "agent": HOSTILE},
        {"role": "assistant", "content": parts, "tool_calls": [call], "model": HOSTILE},
        {"role": "tool", "content": HOSTILE, "tool_call_id": HOSTILE, "is_error": True},
    ]
    session = daemon.call("session.append", session=HOSTILE, messages=messages)["id"]
    of_it("session.title", title=HOSTILE)
    for kind in ("record", "flag", "task", "flag"):
        record = of_it("record.add", kind=kind, content=HOSTILE, tags=[short], thread=short)["id"]
    daemon.call("flag.review", id=record, verdict=HOSTILE)
    daemon.call("thread.set", name=short, note=HOSTILE)
    of_it("session.checkpoint", task=HOSTILE, last_tool=short, state={HOSTILE: HOSTILE})
    given = of_it("delegation.add", by=short, to=f"{short}2", task=HOSTILE)["id"]
    daemon.call("delegation.update", id=given, status="done", result=HOSTILE)
    assembly = of_it("context.build", record=True, agent=short)["assembly"]
    daemon.call("assembly.feedback", id=assembly, verdict="other", note=HOSTILE)
    of_it("memory.remember", scope=short, content=HOSTILE)
    of_it("session.fork")
    return [
        str(httpx.URL(path, params=query))
        for path, query in (
            *((path, {}) for path in ("/", "/sessions", "/flags", "/tasks", "/threads", "/memory", "/new")),
            (f"/sessions/{session}", {}),
            (f"/sessions/{session}", {"view": "context", "question": HOSTILE}),
            ("/search", {"q": "harmed"}),
            ("/search", {"q": HOSTILE, "agent": HOSTILE}),
            ("/threads", {"name": short}),
            ("/memory", {"scope": short, "words": HOSTILE}),
        )
    ]
