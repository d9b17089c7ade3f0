"""A quick, seeded part of the postgres store's fault suite."""

import json
import subprocess
import sys

import pytest
from faults.__main__ import CANNOT_RUN

from support.project import ROOT

# A run takes about a minute. This is for a machine that is very busy.
pytestmark = pytest.mark.timeout(600)

ONE_OF_EACH_KIND = [
    "kill-in-a-compaction",
    "crash-the-server",
    "cut-off-during-a-freeze",
    "lose-commits",
    "set-clocks-wrong",
]


def run_suite(*arguments):
    command = [sys.executable, "-m", "faults.cluster", *arguments]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    if done.returncode == CANNOT_RUN:
        pytest.skip(done.stdout.strip())
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_three_hosts_keep_one_history_through_faults():
    report = run_suite("--rounds=1", *ONE_OF_EACH_KIND)
    assert report["findings"] == {}
    for kind in ("writes acknowledged", "transitions by a timer", "compactions", "actions delivered"):
        assert report["tally"][kind] > 0


def test_acknowledged_writes_are_lost_with_the_compare_and_append_taken_out():
    assert run_suite("--control")["findings"]["lost"] > 0
