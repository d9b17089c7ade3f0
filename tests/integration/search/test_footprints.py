"""Finding sessions by their project, branch, files and commits."""

import shutil

import pytest

from sessiond.protocol.errors import Invalid
from support.damage import files_with
from support.repositories import committing, editing, git, repository, transcript, working, worktree
from support.talk import calling, result, user
from support.transcripts import TIME, codex, codex_says, put

FULL = "3f9a1c2" + "e" * 33


@pytest.fixture
def shop(home):
    return repository(home / "work/shop")


@pytest.fixture
def take(app, home):
    return lambda *arguments, **fields: app.take_in(transcript(home, *arguments, **fields))


def listed(app, **filters):
    filters = {name: str(value) if name in ("project", "file") else value for name, value in filters.items()}
    ids = sorted(entry["id"] for entry in app.call("session.list", **filters)["sessions"])
    if "top_level" not in filters:
        hits = app.call("search", query="rounding", **filters)["hits"]
        assert sorted({hit["session"] for hit in hits}) == ids
    return ids


def footprint(app, session):
    found = app.call("session.footprint", session=session)
    return [file["path"] for file in found["files"]], [commit["hash"] for commit in found["commits"]]


def test_a_project_is_a_repository_with_its_worktrees_and_subfolders(app, home, shop, take):
    tax = worktree(shop, home / "elsewhere/tax")
    inner = repository(shop / "vendor/lib")
    for name, folder in {
        "top": shop,
        "sub": shop / "src",
        "tree": tax,
        "inner": inner,
        "plain": home / "notes",
    }.items():
        take(name, folder)
    assert [app.get(name)["project"] for name in ("tree", "inner", "plain")] == list(
        map(str, [shop, inner, home / "notes"])
    )
    for name in (shop, f"{shop}/", shop / "src", tax / "src", "shop", "SHOP"):
        assert listed(app, project=name) == ["sub", "top", "tree"]
    assert listed(app, project=home / "notes") == ["plain"]
    assert listed(app, project="nothing") == listed(app, project=home) == []


def test_a_removed_worktree_stays_in_its_project(app, home, shop, take):
    tax = worktree(shop, home / "tax")
    take("one", tax, editing(tax / "src/a.py"))
    git(shop, "worktree", "remove", tax)
    take("one", tax, editing(tax / "src/a.py"), editing(tax / "src/b.py"))
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    assert listed(app, project=tax) == listed(app, project=shop) == listed(app, file=shop / "src/b.py") == ["one"]


def test_the_worktrees_of_a_bare_repository_are_one_project(app, home, shop, take):
    git(home, "clone", "--bare", shop, "bare.git")
    for name in ("one", "two"):
        take(name, worktree(home / "bare.git", home / name))
    assert listed(app, project=home / "one") == ["one", "two"]


def test_a_name_means_every_project_that_has_it(app, home, shop, take):
    take("one", shop)
    take("two", "/on/another/machine/shop")
    assert listed(app, project="shop") == ["one", "two"]


def test_a_file_is_found_from_any_worktree_and_through_links(app, home, shop, take):
    tax = worktree(shop, home / "tax")
    (home / "link").symlink_to(shop)
    gone = shop / ".claude/worktrees/gone"
    take("main", shop / "src", editing("billing.py"))
    take("tree", tax, editing(tax / "src/billing.py"))
    take("linked", home / "link/src", editing(home / "link/src/billing.py"))
    take("gone", gone, editing(gone / "src/billing.py"))
    take("reader", shop, ("Read", {"file_path": f"{shop}/src/billing.py"}, "text"), editing(shop / "src2/rebilling.py"))
    take("other", home / "other", editing(home / "other/src/billing.py"))
    expected = ["gone", "linked", "main", "tree"]
    for path in (shop / "src/billing.py", tax / "src/billing.py", home / "link/src/billing.py", shop / "src"):
        assert listed(app, file=path) == expected
    assert listed(app, file="src/billing.py") == listed(app, file="billing.py") == sorted([*expected, "other"])
    assert listed(app, file="billing.py", project="other") == ["other"]
    assert footprint(app, "tree") == ([f"{shop}/src/billing.py"], [])


@pytest.mark.parametrize("seen", ["3f9a1c2", FULL])
def test_a_commit_is_found_by_more_or_less_of_its_hash_than_the_agent_saw(app, shop, take, seen):
    take("one", shop, committing(seen, "Round once"))
    take(
        "two", shop, committing("3f9a1c3", "Another"), ("Bash", {"command": "git log --oneline"}, f"{seen} Round once")
    )
    for asked in ("3f9a1c2", "3F9A1C2EE", FULL):
        assert listed(app, commit=asked) == ["one"]
    assert listed(app, commit="3f9a") == ["one", "two"]


@pytest.mark.parametrize("filters", [{"commit": "HEAD"}, {"commit": "3f9"}, {"file": ""}, {"file": "../a.py"}])
def test_a_filter_that_can_mean_nothing_is_refused(app, filters):
    with pytest.raises(Invalid, match=next(iter(filters))):
        app.call("session.list", **filters)


def test_a_session_is_on_every_branch_that_it_has_been_on(app, home, shop):
    path = home / "one.jsonl"
    for start, branch in enumerate(["main", "fix/tax", "HEAD", "main", "release"]):
        records = working("one", shop, branch=branch, start=start)
        put(path, [records[0] | {"parentUuid": f"one-{start - 1}" if start else None}], mode="a")
        app.take_in(path)
    assert app.get("one")["branch"] == "release"
    assert app.call("session.footprint", session="one")["branches"] == ["fix/tax", "main", "release"]
    assert [listed(app, branch=branch) for branch in ("fix/tax", "fix", "HEAD")] == [["one"], [], []]


def test_codex_names_its_branch(app, home):
    header = codex("session_meta", id="one", timestamp=TIME, cwd="/work/shop", git={"branch": "fix/tax"})
    put(home / "rollout.jsonl", [header, codex_says("user", "Mend the rounding")])
    app.take_in(home / "rollout.jsonl")
    assert app.get("one")["branch"] == "fix/tax"


def test_a_result_may_come_after_a_restart_and_a_commit_names_the_branch(app):
    session = app.append("k", user("Mend the rounding"), calling("c", command="touch src/a.py && git commit -m x"))[
        "id"
    ]
    assert listed(app, branch="fix") == []
    app.restart()
    app.append("k", result("c", "[fix 3f9a1c2] x"))
    assert listed(app, branch="fix", commit=FULL, file="/anywhere/src/a.py") == [session]


def test_a_quiet_commit_gets_its_hash_from_a_later_append(app):
    app.append("k", user(), calling("c", command="git commit -qm 'Round once'"), result("c", ""))
    assert footprint(app, "k") == ([], [None])
    app.append("k", calling("d", command="git log --oneline"), result("d", "3f9a1c2 Round once"))
    assert footprint(app, "k") == ([], ["3f9a1c2"])


def test_what_a_subagent_did_counts_for_its_parent(app, shop, take):
    take("one", shop, committing("3f9a1c2", "Round once"))
    take("one", shop, editing(shop / "a.py"), agentId="helper", isSidechain=True)
    assert listed(app, file=shop / "a.py", commit="3f9a1c2", top_level=True) == ["one"]
    assert len(listed(app, file=shop / "a.py")) == 2
    assert footprint(app, "one") == ([f"{shop}/a.py"], ["3f9a1c2"])


def test_a_fork_has_done_only_what_came_after_it(app, shop, take):
    take("one", shop / "src", editing("a.py"), committing("3f9a1c2", "Round once"))
    fork = app.call("session.fork", session="one")["id"]
    app.append(fork, calling("new", name="Edit", file_path="b.py"), result("new"))
    assert listed(app, commit="3f9a1c2") == listed(app, file="a.py") == ["one"]
    assert footprint(app, fork) == ([f"{shop}/src/b.py"], [])
    assert listed(app, project=shop) == sorted(["one", fork])


def test_any_text_can_be_a_path(app):
    odd = "/work/50%_[a]'\"\n密钥\ud800.py"
    app.append("k", user("rounding"), calling("c", name="Edit", file_path=odd), result("c"))
    assert listed(app, file=odd) == [app.get("k")["id"]]
    assert listed(app, file="/work/%") == listed(app, file="/work/\0") == listed(app, project="/work/\0") == []


def test_a_purge_erases_the_footprint(app, shop, take):
    take("one", shop, editing("zyzzyva.py"), committing("3f9a1c2", "Zyzzyva", "zyzzyva"))
    assert listed(app, branch="zyzzyva") == ["one"]
    app.call("store.purge", sessions=["one"])
    assert listed(app, branch="zyzzyva") == []
    assert files_with(app.home, "yzzyva") == []


@pytest.mark.parametrize("pattern", ["shop", "sh*", "~/work/shop/", "~/work/*"])
def test_a_rule_matches_a_project(app, home, shop, take, pattern):
    take("one", worktree(shop, home / "tax"))
    take("two", home / "shop-notes/other")
    app.append("no folder", user())
    app.configure(f'[[rule]]\nproject = "{pattern}"\ncontext_window = 5000')
    windows = [app.call("session.describe", session=name)["context"]["window"] for name in ("one", "two", "no folder")]
    assert windows == [5000, 200_000, 200_000]
