"""What leaves the store is masked where it should be, and stays text."""

import json

from support.talk import assistant, calling, result, user

KEY = "sk-ant-api03-" + "Zx9Qw" * 18
FORGERY = "x\nForged \x1b[2J\x9b\u202e[red]"


def test_an_export_for_reading_is_masked_and_counted_and_lacks_what_was_rewound(daemon):
    daemon.call("session.append", session="k", messages=[user("**Private** thoughts")])
    daemon.call("session.rewind", session="k", last=1)
    daemon.call("session.append", session="k", messages=[user(f"Use {KEY}"), calling("c", key=KEY), result("c", KEY)])
    daemon.call("session.append", session="other", messages=[user("db:\n  password: swordfish\n  port: 1")])
    for format in ("md", "html"):
        done = daemon.run("export", "k", "-f", format)
        assert "Zx9Qw" not in done.stdout and "thoughts" not in done.stdout and "Masked 1 secret." in done.stdout
        assert done.stderr == "Masked 1 secret; --no-redact keeps them.\n"
    everything = daemon.run("export", "--all", "-f", "md")
    assert "swordfish" not in everything.stdout and "Masked 2 secrets;" in everything.stderr
    unmasked = daemon.out("export", "k", "-f", "md", "--no-redact")
    assert KEY in unmasked and "thoughts" not in unmasked
    exact = daemon.out("export", "k")
    assert KEY in exact and "thoughts" in exact


def test_no_stored_name_forges_a_line(daemon):
    answer = assistant("A needle", name=FORGERY, model=FORGERY)
    daemon.call("session.append", session=FORGERY, messages=[user(FORGERY), answer, calling("c", name=FORGERY)])
    record = daemon.call("record.add", session=FORGERY, kind="flag", content=FORGERY, tags=[FORGERY])
    (daemon.home / f"{FORGERY}.jsonl").write_text(f"{json.dumps(user())}\n\x1b[2J\n")
    for command in (
        ["show", FORGERY],
        ["record", "show", record["id"]],
        ["import", f"{FORGERY}.jsonl"],
        ["list", f"--{FORGERY}"],
        ["delete", FORGERY],
    ):
        done = daemon.run(*command)
        shown = done.stdout + done.stderr
        assert "x\\nForged \\x1b[2J\\x9b\\u202e[red]" in shown, command
        assert "\nForged" not in shown and shown.replace("\n", "").isprintable(), command


def test_a_list_tells_sessions_with_one_title_apart_by_their_summaries(daemon):
    review = "Review the open pull request and report on it"
    for key, prompt, answer in (
        ("a", review, "It leaks a file."),
        ("b", review, "It has no tests."),
        ("c", "Sort the list", "It is sorted by name."),
    ):
        daemon.call("session.append", session=key, messages=[user(prompt), assistant(answer)])
    shown = daemon.on_terminal("list")
    assert "… · It leaks a file." in shown and "… · It has no tests." in shown and "sorted by name" not in shown
    assert daemon.out("list").count(f"\t{review}\n") == 2


def test_redact_reaches_every_place_of_every_format(daemon):
    home = "/Users/jane.doe"
    header = {
        "type": "user",
        "sessionId": "s1",
        "uuid": "u1",
        "cwd": f"{home}/shop",
        "timestamp": "2026-04-06T08:00:00Z",
    }
    prompt = {"role": "user", "content": f"Mail jane.doe@example.org the log of {daemon.home}/run, with {KEY}"}
    (daemon.home / "s1.jsonl").write_text(json.dumps(header | {"message": prompt}))
    daemon.out("import", "s1.jsonl")
    call = calling("c", path=f"{home}/.claude/projects/-Users-jane-doe-shop/x", to={"jane.doe@example.org": 1})
    daemon.call("session.append", session="s1", messages=[call, result("c", "git@github.com:shop/api.git")])
    for format in ("md", "html", "json", "jsonl"):
        done = daemon.run("export", "s1", "-f", format, "--redact")
        assert not any(private in done.stdout for private in ("jane", "doe-", str(daemon.home), "Zx9Qw"))
        assert "~/.claude/projects/~-shop/x" in done.stdout and "git@github.com:shop/api.git" in done.stdout
        assert done.stderr == "Masked 1 secret, 1 e-mail address and home paths.\n"
    assert "- **Folder:** \\~/shop" in daemon.out("export", "s1", "-f", "md", "--redact")
    assert f"{home}/shop" in daemon.out("export", "s1", "-f", "md")
    daemon.out("export", "s1", "--redact", "-o", "shared.json")
    assert "3 messages" in daemon.out("import", "shared.json")
