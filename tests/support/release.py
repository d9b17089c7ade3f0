"""The first release, taken from git, to run beside the present code."""

import subprocess

import pytest

from .project import ROOT

COMMIT = "cb04a13"


def extract_release(folder):
    """Put the release's packages where `PYTHONPATH=folder` finds them before ours."""
    package = folder / "sessiond"
    package.mkdir()
    command = ["git", "-C", ROOT, "archive", COMMIT, "client", "daemon", "protocol", "state", "storage", "systemd"]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"it needs git, and the history with {COMMIT}")
    subprocess.run(["tar", "-x", "-C", package], input=archive, check=True)
    return folder
