"""Running TypeScript with Node, which only needs the types stripped."""

import shutil
import subprocess

import pytest

from support.project import ROOT

_LOADER = ROOT / "node_modules/tsx/dist/loader.mjs"


def node_command(*arguments):
    """The command that runs Node with TypeScript. The test is skipped if there can be none."""
    node = shutil.which("node")
    if node is None or not _LOADER.exists():
        pytest.skip("it needs Node 20.19 or later, and the npm packages that `make test` installs")
    return [node, "--import", _LOADER.as_uri(), *map(str, arguments)]


def run_node_tests(scratch, path):
    """Run a file of `node:test` tests in a scratch home, and fail with its report unless they all pass."""
    command = node_command("--test-reporter=tap", path)
    environment = scratch.env | {"TMPDIR": str(scratch.home)}
    done = subprocess.run(command, env=environment, cwd=scratch.home, capture_output=True, text=True, timeout=150)
    assert done.returncode == 0 and "\nok 1 " in done.stdout, done.stdout + done.stderr
