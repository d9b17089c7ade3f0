"""python -m faults [SCENARIO ...], from the tests' folder. With none it runs them all, at full size."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

# By name: the disk, the fault, and how many rounds make a full run. Those with none strike each call in turn.
SCENARIOS = {
    "kills": ("Disk", "kill", 1000),
    "power": ("UnpoweredDisk", "kill", 100),
    "full-disk": ("SmallDisk", "fill_the_disk", 40),
    "failed-syncs": ("Disk", "fail_a_sync", 100),
    "death-at-each-call": ("Disk", "DIE", 0),
    "power-at-each-call": ("UnpoweredDisk", "DIE", 0),
    "failure-of-each-sync": ("Disk", "FAIL_SYNC", 0),
    "fresh-starts": ("Disk", "kill", 100),
    "no-syncs": ("UnpoweredDisk", "kill_with_no_syncs", 3),
    "actions": ("Disk", "kill", 200),
    "actions-power": ("UnpoweredDisk", "kill", 50),
    "workers": ("Disk", "kill", 100),
}
# Mounts are made in a namespace of the run's own, and go with it. ext4 needs the real root.
WRAPPERS = {"Disk": [], "SmallDisk": ["unshare", "-Urm"], "UnpoweredDisk": ["unshare", "-m"]}
CANNOT_RUN = 77


def inside(options, folder):
    from . import actions, churn, fresh_starts, machine, steps, workers

    (name,), (store,) = options.scenarios, options.store
    disk, fault, rounds = SCENARIOS[name]
    with closing(getattr(machine, disk)(folder)) as made:
        settings = {"fresh-starts": fresh_starts.SETTINGS, "workers": workers.SETTINGS}.get(name, churn.SETTINGS)
        box = machine.Machine(folder, made, store, **(settings if rounds else {}))
        try:
            if name == "fresh-starts":
                return fresh_starts.run(box, options.rounds or rounds, options.seed)
            if name == "workers":
                return workers.run(box, options.rounds or rounds, options.seed)
            if not rounds:
                return steps.run(box, getattr(machine, fault), options.rounds, options.seed, options.only)
            if name.startswith("actions"):
                return actions.run(box, getattr(churn, fault), options.rounds or rounds, options.seed)
            return churn.run(box, getattr(churn, fault), options.rounds or rounds, options.seed)
        except (AssertionError, machine.NoDaemon) as error:
            if name == "no-syncs" and "an acknowledged batch is lost" in str(error):
                return {"caught": str(error)}
            error.add_note(box.said()[-3000:])
            raise
        finally:
            box.kill()


def can_run(disk, folder):
    trial = {
        "Disk": "true",
        "SmallDisk": "mount -t tmpfs tmpfs .",
        "UnpoweredDisk": "mkdir m && mkfs.ext4 -q trial 8M && mount -o loop trial m",
    }
    command = " ".join(WRAPPERS[disk]) + f" sh -c '{trial[disk]}'"
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True).returncode == 0


def outside(options, name, store):
    disk = SCENARIOS[name][0]
    with tempfile.TemporaryDirectory(prefix="sd") as folder:
        env = {"PATH": f"{os.defpath}:/usr/sbin:/sbin", "HOME": folder, "LD_PRELOAD": f"{folder}/shim.so"}
        os.environ["PATH"] += f":{env['PATH']}"
        compile_shim = f"cc -shared -fPIC -w -o {env['LD_PRELOAD']} shim.c -ldl"
        if subprocess.run(compile_shim, shell=True, cwd=Path(__file__).parent).returncode or not can_run(disk, folder):
            print(f"{name} needs Linux and cc" + ", and leave to mount" * bool(WRAPPERS[disk]))
            return CANNOT_RUN
        given = ["--store", store, "--rounds", str(options.rounds), "--seed", str(options.seed), "--inside", folder]
        given += [f"--only={one}" for one in options.only]
        command = [*WRAPPERS[disk], sys.executable, "-m", "faults", name, *given]
        return subprocess.run(command, env=env, cwd=Path(__file__).parents[1]).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--store", action="append", choices=["files", "sqlite"])
    parser.add_argument("--rounds", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", action="append", default=[], metavar="OPERATION")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        tally = inside(options, options.inside.resolve())
        print(json.dumps({"scenario": options.scenarios[0], "store": options.store[0], **tally}))
        return int(options.scenarios == ["no-syncs"] and "caught" not in tally)
    runs = [(name, store) for name in options.scenarios or SCENARIOS for store in options.store or ("files", "sqlite")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return max(pool.map(lambda run: outside(options, *run), runs))


if __name__ == "__main__":
    sys.exit(main())
