"""A stand-in for `launchctl`, which really runs the job. It has launchd's exit statuses, and its slow `bootout`."""

import os
import plistlib
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

HOME = Path.home()
DOMAIN = f"gui/{os.getuid()}"
# The path of the job that is loaded, the pid of its process, and a mark that it is on its way out.
LOADED = HOME / "launchd.loaded"
PID = HOME / "launchd.pid"
LEAVING = HOME / "launchd.leaving"


def job():
    return plistlib.loads(Path(LOADED.read_text()).read_bytes())


def is_loaded(target):
    return LOADED.exists() and target == f"{DOMAIN}/{job()['Label']}"


def is_running():
    """It is told by the store's lock, since nothing here waits for the process."""
    lock = Path(job()["StandardErrorPath"]).with_name("sessiond.lock")
    return subprocess.run(["flock", "--nonblock", lock, "true"], check=False).returncode != 0


def launch():
    environment = {"HOME": str(HOME), "PATH": os.defpath, **job()["EnvironmentVariables"]}
    with open(job()["StandardErrorPath"], "ab") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(job()["ProgramArguments"], env=environment, start_new_session=True, **streams)
    PID.write_text(str(process.pid))


def main(arguments):
    with (HOME / "asked").open("a") as asked:
        print(*arguments, file=asked)
    if (HOME / "over-ssh").exists():
        print("Could not find domain for user gui", file=sys.stderr)
        return 112
    match arguments:
        case ["print", target] if LEAVING.exists() and is_loaded(target):
            if not is_running():
                LEAVING.unlink()
                LOADED.unlink()
        case ["print", target]:
            return 0 if target == DOMAIN or is_loaded(target) else 113
        case ["enable", target] if target.startswith(f"{DOMAIN}/"):
            pass
        case ["bootstrap", domain, path] if domain == DOMAIN and not LOADED.exists():
            LOADED.write_text(path)
            launch()
        case ["kickstart", target] if is_loaded(target):
            if not is_running():
                launch()
        case ["bootout", target] if is_loaded(target):
            LEAVING.touch()
            if is_running():
                with suppress(ProcessLookupError):
                    os.kill(int(PID.read_text()), signal.SIGTERM)
        case _:
            return 5
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
