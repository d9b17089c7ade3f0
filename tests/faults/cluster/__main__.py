"""python -m faults.cluster [FAULT ...], from the tests' folder. With none it strikes them all, at full size."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support import postgres

from ..__main__ import CANNOT_RUN
from . import clocks, runs
from .strikes import FAULTS

FULL_ROUNDS = 4
PATH = f"{os.defpath}:/usr/sbin:/sbin"
# The run has a network and processes of its own, so that nothing is left of them however it ends.
NAMESPACES = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
ENDING_WITH_PARENT = ["setpriv", "--pdeathsig=KILL"]


def what_is_missing():
    """Why the suite cannot run on this machine, or None."""
    if postgres.programs() is None:
        return postgres.MISSING
    if sys.platform != "linux" or os.geteuid() != 0:
        return "the cluster's faults need Linux and root, to make network namespaces"
    if not shutil.which("ip", path=PATH):
        return "the cluster's faults need `ip`; Debian's package is `iproute2`"
    if clocks.library() is None:
        return "the cluster's faults need libfaketime; Debian's package is `libfaketime`"
    trial = subprocess.run([*NAMESPACES, "ip", "link", "add", "type", "veth"], env={"PATH": PATH}, capture_output=True)
    if trial.returncode:
        return f"the cluster's faults need namespaces and veth devices: {trial.stderr.decode().strip()}"
    return None


def run_in_namespaces():
    if missing := what_is_missing():
        print(missing)
        return CANNOT_RUN
    with tempfile.TemporaryDirectory(prefix="sd") as folder:
        # The server runs as another user.
        os.chmod(folder, 0o711)
        command = [*NAMESPACES, sys.executable, "-m", "faults.cluster", *sys.argv[1:], "--inside", folder]
        env = {"PATH": f"{postgres.programs()}:{PATH}", "HOME": folder, "LANG": "C.UTF-8"}
        return subprocess.run([*ENDING_WITH_PARENT, *command], env=env, cwd=Path(__file__).parents[2]).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=", ".join(FAULTS))
    parser.add_argument("--rounds", type=int, default=FULL_ROUNDS, help="how often to strike each fault")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--control", action="store_true", help="take the compare-and-append out, and expect a loss")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.faults) - set(FAULTS):
        parser.error(f"no such fault: {', '.join(sorted(unknown))}")
    if options.inside is None:
        return run_in_namespaces()

    if options.control:
        tally, findings = runs.without_compare_and_append(options.inside, options.seed)
        has_passed = "lost" in findings.counts
    else:
        tally, findings = runs.with_faults(options.inside, options.faults or list(FAULTS), options.rounds, options.seed)
        has_passed = not findings.counts
    print(json.dumps({"tally": dict(sorted(tally.items())), "findings": findings.counts}, indent=2))
    if not has_passed:
        print(*findings.examples, sep="\n", file=sys.stderr)
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
