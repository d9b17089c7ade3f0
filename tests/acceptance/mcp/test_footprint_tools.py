"""Finding a session by what it did, through MCP."""

from support.repositories import committing, editing, repository, transcript

SECRET = "sk-ant-api03-" + "Ab3dE6gH9j" * 9


def test_a_model_finds_what_its_own_project_did_with_secrets_masked(daemon, talk):
    shop = repository(daemon.home / "shop")
    calls = editing("src/billing.py"), committing("3f9a1c2", f"Use {SECRET}")
    daemon.out("import", transcript(daemon.home, "ours", shop, *calls, branch="fix/tax"))
    daemon.out("import", transcript(daemon.home, "theirs", "/work/other", *calls))

    async def conversation(use):
        for text in (
            await use("session_list", file="billing.py"),
            await use("search", query="rounding", commit="3f9a"),
        ):
            assert ("session ours" in text, "theirs" in text) == (True, False)
        assert "branch fix/tax" in await use("session_list", branch="fix/tax", file="")
        assert "No session matches" in await use("session_list", project="other")
        footprint = await use("session_footprint", session="ours")
        assert ("src/billing.py" in footprint, "3f9a1c2" in footprint, SECRET in footprint) == (True, True, False)
        await use("session_footprint", session="theirs", fails=True)

    talk(conversation, cwd=shop)
