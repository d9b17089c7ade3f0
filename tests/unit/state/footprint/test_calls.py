"""What tool calls and their results say of the files that were changed and the commits that were made."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessiond.state.footprint import calls, shell
from sessiond.state.footprint.deeds import Deeds
from sessiond.state.footprint.places import Place
from support.talk import calling, result

FULL = "3f9a1c2" + "e" * 33
REFUSAL = "The user doesn't want to proceed with this tool use."


def deeds_of(*messages):
    deeds = Deeds(Place("/shop"), [])
    attempts = {}
    for step in calls.read({**message, "seq": seq} for seq, message in enumerate(messages, 1)).steps:
        if isinstance(step, calls.Attempt):
            attempts[step.call_id] = step
        else:
            deeds.add(attempts.pop(step.call_id), step)
    return deeds


def files_of(*messages):
    return [path.removeprefix("/shop/") for _, path in deeds_of(*messages).files]


def running(command, output="", **fields):
    return calling("c", command=command), result("c", output, **fields)


def commits_of(*runs):
    deeds = deeds_of(*(message for run in runs for message in run))
    return [tuple(made.commit) for made in deeds.commits if made.is_sure]


PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n*** Add File: c d.py\n+x\n*** End Patch"


@pytest.mark.parametrize(
    ("name", "arguments", "files"),
    [
        ("Edit", {"file_path": "/shop/a.py"}, ["a.py"]),
        ("NotebookEdit", {"notebook_path": "/shop/a  b.ipynb"}, ["a  b.ipynb"]),
        ("write", {"path": "./src/../a.py"}, ["a.py"]),
        ("replace", {"file_path": "/etc/hosts"}, ["/etc/hosts"]),
        ("apply_patch", {"input": PATCH}, ["a.py", "b.py", "c d.py"]),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"]}, ["a.py", "b.py", "c d.py"]),
        ("shell", {"command": ["bash", "-lc", "touch a.py"], "workdir": "/shop/src"}, ["src/a.py"]),
        ("exec_command", {"cmd": "rm dispatch.py"}, ["dispatch.py"]),
        # opencode's, and then Copilot CLI's.
        ("edit", {"filePath": "/shop/a.py", "oldString": "a", "newString": "b"}, ["a.py"]),
        ("write", {"filePath": "/shop/a.py", "content": "b"}, ["a.py"]),
        ("apply_patch", {"patchText": PATCH}, ["a.py", "b.py", "c d.py"]),
        ("bash", {"command": "touch a.py", "workdir": "/shop/src"}, ["src/a.py"]),
        ("read", {"filePath": "/shop/a.py"}, []),
        ("create", {"path": "/shop/a.py", "file_text": "b"}, ["a.py"]),
        ("edit", {"path": "/shop/a.py", "old_str": "a", "new_str": "b"}, ["a.py"]),
        ("view", {"path": "/shop/a.py"}, []),
        ("Read", {"file_path": "/shop/a.py"}, []),
        ("Grep", {"path": "/shop/a.py", "pattern": "x"}, []),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, []),
    ],
)
def test_a_tool_changes_the_files_that_it_names(name, arguments, files):
    assert files_of(calling("c", name=name, **arguments), result("c")) == files


@pytest.mark.parametrize(
    "refusal",
    [
        "The user rejected permission to use this specific tool call with the following feedback: keep it",
        "The user rejected this tool call.",
    ],
)
def test_a_command_that_was_refused_in_opencode_or_copilot_cli_changes_nothing(refusal):
    assert files_of(*running("rm a.py", refusal, is_error=True)) == []
    assert files_of(*running("rm a.py; false", is_error=True)) == ["a.py"]


def test_an_edit_counts_only_once_it_has_succeeded():
    edit = calling("c", name="Edit", file_path="a.py")
    assert files_of(edit) == files_of(edit, result("c", "No match", is_error=True)) == []


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cat > a.py <<'EOF'\nif x > y: rm('it\nEOF\necho hi >>b.txt", ["a.py", "b.txt"]),
        ("make 2>&1 | tee -a build.log >/dev/null", ["build.log"]),
        ("sed -i '' 's/a/b/' a.py 'b c.py'", ["a.py", "b c.py"]),
        ("sed -E -i.bak -e s/a/b/ -e s/c/d/ a.py", ["a.py"]),
        ("perl -pi -e 's/a/b/' a.py", ["a.py"]),
        ("cd src && LC_ALL=C mv a.py lib/", ["src/a.py", "src/lib/a.py"]),
        ("(cd src; touch a.py); touch b.py", ["src/a.py", "b.py"]),
        ("git -C src mv a.py b.py && git rm -q c.py", ["src/a.py", "src/b.py", "c.py"]),
        ("# don't keep it\ncp a.py \\\n b.py", ["b.py"]),
        ("sed -n 1,5p a.py; grep '>' a.py; echo \"rm b.py\" >&2", []),
        ("[[ a > b ]] && echo $((1 > 2))", []),
        ("rm -rf build; rm *.pyc $OLD; git rm --cached a.py", []),
        ("cd $(mktemp -d) && touch a.py; echo x > /tmp/scratch", []),
    ],
)
def test_a_command_changes_the_files_that_can_be_told_without_running_it(command, files):
    assert files_of(*running(command)) == files


def test_a_command_that_fails_may_have_written_but_not_one_that_was_refused():
    assert files_of(*running("echo x > a.py && make", "Exit code 2", is_error=True)) == ["a.py"]
    assert files_of(*running("echo x > a.py && make", REFUSAL, is_error=True)) == []


@pytest.mark.parametrize(
    ("output", "branch"),
    [
        ("hooks passed\n[fix/tax 3f9a1c2] Round once\n 1 file changed", "fix/tax"),
        ("[main (root-commit) 3f9a1c2] Round once\r\n", "main"),
        ("Output: [main 3f9a1c2] Round once", "main"),
        ("[detached HEAD 3f9a1c2] Round once", None),
    ],
)
def test_a_commit_is_known_by_what_git_announces(output, branch):
    assert commits_of(running("git add -A && git commit -m x", output)) == [("3f9a1c2", "Round once", branch)]


def test_a_commit_counts_although_the_push_after_it_fails():
    run = running("git -c user.name=A commit -am x && git push", "[main 3f9a1c2] x\nrejected", is_error=True)
    assert commits_of(run) == [("3f9a1c2", "x", "main")]


@pytest.mark.parametrize(
    "run",
    [
        running("cat notes.txt && git log", "[main 3f9a1c2] Round once"),
        running("echo 'git commit'", "[main 3f9a1c2] Round once"),
        running("git log --oneline", "3f9a1c2 Round once"),
        running("git commit -qm x", "Exit code 1", is_error=True),
        running("git commit -m x || true", "nothing to commit"),
        running("cd /tmp && git init trial && git commit -m x", "[main 3f9a1c2] x"),
    ],
)
def test_a_commit_that_was_only_seen_or_tried_is_none(run):
    assert commits_of(run) == []


@pytest.mark.parametrize(
    "commit",
    [
        "git commit -qam 'Round once' -m Why",
        'git commit --quiet -m "$(cat <<\'EOF\'\nRound once\n\nIt\'s "why".\nEOF\n)"',
        "git commit -q -F - <<EOF\nRound once\nEOF",
    ],
)
@pytest.mark.parametrize(
    ("look", "seen"),
    [
        (running("git status"), None),
        (running("git log --oneline", "3f9a1c2 (HEAD -> main) Round once\n1111111 Before"), "3f9a1c2"),
        (running("git log", f"commit {FULL}\nAuthor: A\nDate:   Now\n\n    Round once\n"), FULL),
        (running("git rev-parse HEAD", FULL), FULL),
        (running("git log -1 --format=%h", "3f9a1c2"), "3f9a1c2"),
        (running("git rev-parse origin/main", FULL), None),
        (running("git log --oneline origin/main", "1111111 Before"), None),
    ],
)
def test_a_quiet_commit_gets_its_hash_when_the_agent_sees_that(commit, look, seen):
    assert commits_of(running(commit), look) == [(seen, "Round once", None)]


def test_a_commit_that_ends_in_the_background_is_known_from_the_later_output():
    waiting = calling("c", name="write_stdin", session_id=1), result("c", "[main 3f9a1c2] Round once")
    started = running("git commit -m 'Round once'", "Process running with session ID 1")
    assert commits_of(started, waiting) == [("3f9a1c2", "Round once", "main")]


@given(st.lists(st.text(st.characters(exclude_characters="\n<"), min_size=1), max_size=5))
def test_quoted_words_come_back_as_they_were(words):
    (command,) = shell.parse(shlex.join(["tool", *words])).commands
    assert (command.arguments, command.outputs) == (words, [])


@given(st.lists(st.sampled_from(["git", "commit", "-m", "-C", "cd", "mv", "sed", "-i", *"<>'\"\\()\n;&# a"])))
def test_no_command_line_is_an_error(pieces):
    assert all(files_of(*running(" ".join(pieces))))
