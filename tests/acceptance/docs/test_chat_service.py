"""docs/chat-service.md, followed from top to bottom with its own rules and scripts."""

from support.docs import blocks
from support.scratch import eventually
from support.talk import contents
from support.transcripts import put

from .test_shell_blocks import commands_in


def on_page(language):
    return [block for block in blocks(language) if block.page == "docs/chat-service.md"]


def test_the_page_does_what_it_says(scratch):
    scratch.store.mkdir(0o700)
    (config,) = on_page("toml")
    put(scratch.store / "config.toml", config.code)
    for name, script in zip(("ask-if-done", "close-ticket"), on_page("text"), strict=True):
        put(scratch.store / name, script.code).chmod(0o700)
    scratch.start()

    commands = [command for block in on_page("sh") for command in commands_in(block)]
    printed = "".join(scratch.out("-c", command, program="bash") for command in commands)
    assert "delete_after\t7d\trule 2 (cron:*)" in printed
    assert "idle_after 0s, session" in printed
    assert "delete_after 7d, rule 2 (cron:*)" in printed
    assert "delete_after 2d, on trial" in printed

    eventually(lambda: not scratch.call("session.describe", session="web:support:7")["owed_actions"])
    messages = scratch.call("session.read", session="web:support:7")["messages"]
    assert contents(messages) == ["My invoice is wrong", "Anything else?"]
    (ticket,) = (scratch.store / "closed").iterdir()
    assert "Anything else?" in ticket.read_text()
    assert scratch.json("append", "web:support:7", "One more thing", "--json")["effect"] == "reset"
