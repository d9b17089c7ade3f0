"""Finding a session by what it did, with the commands."""

import pytest

from support.repositories import committing, editing, repository, transcript, worktree


@pytest.fixture
def shop(daemon):
    folder = repository(daemon.home / "shop")
    tax = worktree(folder, daemon.home / "tax")
    calls = editing(tax / "src/billing.py"), editing(tax / "\x1b[2J.md"), committing("3f9a1c2", "Round once", "tax")
    daemon.out("import", transcript(daemon.home, "one", tax, *calls, branch="tax"))
    daemon.out("import", transcript(daemon.home, "two", "/work/other", editing("src/billing.py")))
    return folder


@pytest.mark.parametrize(
    "filters",
    [("--file", "shop/src/billing.py"), ("--commit", "3f9a1c2ee"), ("--branch", "tax"), ("--project", "tax/src")],
)
def test_list_and_search_take_the_same_filters(daemon, shop, filters):
    assert [entry["id"] for entry in daemon.json("list", "--json", *filters)] == ["one"]
    assert [line.split("\t")[0] for line in daemon.out("list", *filters).splitlines()] == ["one"]
    assert {hit["session"] for hit in daemon.json("search", "rounding", "--json", *filters)} == {"one"}


def test_a_relative_path_is_taken_from_the_current_folder_and_a_project_can_be_named(daemon, shop):
    assert daemon.json("list", "--json", "--file", "src/billing.py") == []
    assert [entry["id"] for entry in daemon.json("list", "--json", "--project", "other")] == ["two"]
    assert "git rev-parse HEAD" in daemon.run("list", "--commit", "HEAD").stderr


def test_show_gives_the_branch_the_files_and_the_commits(daemon, shop):
    shown = daemon.out("show", "one")
    assert f"Project    {shop}\nBranch     tax\n" in shown
    assert ".md\n  src/billing.py\n\nCommits\n  3f9a1c2 Round once\n" in shown
    assert "\x1b" not in shown
    assert daemon.json("show", "one", "--json")["footprint"]["commits"][0]["hash"] == "3f9a1c2"
