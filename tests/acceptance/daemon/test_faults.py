"""A quick, seeded part of the fault suite."""

import json
import subprocess
import sys

import pytest
from faults.__main__ import CANNOT_RUN, SCENARIOS

from support.project import ROOT


@pytest.mark.parametrize("store", ["files", "sqlite"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_nothing_is_lost_unless_the_syncs_are_taken_out(scenario, store):
    seed = list(SCENARIOS).index(scenario)
    command = [sys.executable, "-m", "faults", scenario, f"--store={store}", "--rounds=4", f"--seed={seed}"]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=600)
    if done.returncode == CANNOT_RUN:
        pytest.skip(done.stdout)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["caught" if scenario == "no-syncs" else "faults"]
