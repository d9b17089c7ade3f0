from support.transcripts import ONE, TWO, claude_chat, claude_path, put

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def test_it_keeps_to_the_project_and_masks_titles(daemon, talk):
    for session, name in ((ONE, "shop"), (TWO, "bank")):
        folder = daemon.home / name
        (folder / ".git").mkdir(parents=True)
        time = f"2026-04-06T07:5{len(name) + (session == TWO)}:00Z"
        records = claude_chat(f"Push the {name} with {SECRET}", "Done.", session=session, cwd=str(folder), time=time)
        daemon.call("session.import", path=str(put(claude_path(daemon.home, session), records)))

    async def in_the_shop(use):
        by_session = await use("usage_report", by="session")
        assert ONE in by_session and "Push the shop" in by_session
        assert TWO not in by_session and SECRET[:12] not in by_session
        assert "bank" not in await use("usage_report", by="project")
        assert "total: 6 input, 4 cache read, 0 cache write, 2 output, no price" in by_session
        assert "No usage matches" in await use("usage_report", project="bank")
        assert "No usage matches" in await use("usage_report", since="1h")
        await use("usage_report", session=TWO, fails=True)

    async def everywhere(use):
        assert TWO in await use("usage_report", by="session")

    talk(in_the_shop, cwd=daemon.home / "shop")
    talk(everywhere, "--all-projects")
