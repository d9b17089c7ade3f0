import shutil
import subprocess

import pytest

from sessiond.protocol.project import Project


def git(folder, *arguments):
    identity = ["-c", "user.name=n", "-c", "user.email=n@example.org", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def repository(folder):
    (folder / "src").mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "First")
    return folder


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_a_repository_has_its_worktrees_and_subfolders_from_wherever_it_is_entered(home):
    main = repository(home / "a")
    repository(home / "ab")
    repository(main / "clone")
    git(main, "submodule", "add", home / "ab", "module")
    for name in ("outside", "deleted", "reused", "a/inside"):
        git(main, "worktree", "add", "--detach", home / name)
    git(main, "worktree", "remove", main / "inside")
    shutil.rmtree(home / "deleted")
    shutil.rmtree(home / "reused")
    repository(home / "reused")
    (home / "link").symlink_to(main)
    (main / "escape").symlink_to(home / "ab")
    (home / "loop").symlink_to(home / "loop")

    ours = ["a", "a/", "a/src", "a/gone", "a/module", "a/inside", "outside", "outside/x", "deleted/x", "link/src"]
    others = ["", "ab", "ab/src", "a/../ab", "a/clone", "a/escape", "reused", "loop", "a/\0", "a/" + "x" * 5000]
    for start in ("a", "a/src", "outside", "link"):
        project = Project(home / start, home)
        assert project.folder == main
        assert [name for name in ours + others if project.has(f"{home}/{name}")] == ours
        assert not project.has("src")


def test_a_plain_folder_has_its_subfolders_but_not_their_repositories(home):
    (home / "code/shop/.git").mkdir(parents=True)
    project = Project(home / "code", home)
    assert [name for name in ("code", "code/x", "code/shop", "codex") if project.has(str(home / name))] == [
        "code",
        "code/x",
    ]


def test_the_home_folder_and_the_root_are_only_themselves(home):
    (home / ".git").mkdir()
    folders = ["/", str(home), str(home / "notes"), str(home / "taxes")]
    for start in folders:
        project = Project(home / start, home)
        assert list(filter(project.has, folders)) == [start]
