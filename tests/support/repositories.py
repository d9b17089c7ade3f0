"""Git repositories with worktrees, and Claude Code sessions that work in them."""

import subprocess

from .transcripts import claude, put, tool_result


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def repository(folder):
    (folder / "src").mkdir(parents=True)
    git(folder, "init", "-b", "main")
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    return folder


def worktree(main_folder, folder):
    git(main_folder, "worktree", "add", "-b", folder.name, folder)
    return folder


def editing(path):
    return "Edit", {"file_path": str(path)}, "Done"


def committing(hash_, subject, branch="main"):
    return "Bash", {"command": f"git commit -am '{subject}'"}, f"[{branch} {hash_}] {subject}"


def working(session, cwd, *calls, branch="main", start=0, **fields):
    """The records of a prompt, and of these calls with their results. `start` numbers a later turn."""
    fields = {"session": session, "cwd": str(cwd), "gitBranch": branch, **fields}
    name = f"{fields.get('agentId', session)}-{start}"
    records = [claude("user", name, None, "Mend the rounding", **fields)]
    for number, (tool, arguments, output) in enumerate(calls):
        call_id = f"{name}-{number}"
        use = [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}]
        records.append(claude("assistant", f"{call_id}a", records[-1]["uuid"], use, **fields))
        records.append(claude("user", f"{call_id}r", records[-1]["uuid"], tool_result(call_id, output), **fields))
    return records


def transcript(home, session, cwd, *calls, **fields):
    path = home / f"{fields.get('agentId', session)}.jsonl"
    put(path, working(session, cwd, *calls, **fields))
    return path
