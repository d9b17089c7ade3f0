import shutil
import subprocess
import sys
import zipfile

from sessiond.state.lifecycle import TABLE
from support.project import ROOT

PACKAGES = ("client", "daemon", "protocol", "state", "storage", "systemd")


def test_the_wheel_has_every_file_and_runs_outside_the_checkout(scratch):
    source = scratch.home / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "node_modules"))
    files = {f"sessiond/{path.relative_to(source)}" for name in PACKAGES for path in (source / name).rglob("*.*")}
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("sessiond/")} == files
        wheel.extractall(scratch.home / "site")
    scratch.env["PYTHONPATH"] = str(scratch.home / "site")
    where = scratch.out("-c", "import sessiond.daemon.process as p; print(p.__file__)", program="python")
    assert where.startswith(str(scratch.home / "site"))
    scratch.start()
    assert "Started" in scratch.out("append", "k", "hello")


def test_the_demo_passes_through_all_four_states(scratch):
    shown = scratch.out(ROOT / "docs/demo.py", program="python")
    assert all(f" {state} " in shown for state in ("active", "compacting", "idle", "archived"))
    assert "word for word" in shown.splitlines()[-1]


def test_the_diagram_has_exactly_the_tables_arrows():
    lines = (ROOT / "docs/lifecycle.md").read_text().splitlines()
    drawn = {
        tuple(line.partition(":")[0].strip().replace("[*]", "new").split(" --> ")) for line in lines if " --> " in line
    }
    assert drawn == {(source, row.to) for row in TABLE for source in row.sources}
