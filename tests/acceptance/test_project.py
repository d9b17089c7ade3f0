import ast
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sessiond.state.sessions.lifecycle import TABLE
from support.project import ROOT

PACKAGES = ("client", "daemon", "protocol", "state", "storage", "systemd")


def test_the_wheel_has_every_file_and_runs_outside_the_checkout(scratch):
    source = scratch.home / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "node_modules")
    )
    files = {f"sessiond/{path.relative_to(source)}" for name in PACKAGES for path in (source / name).rglob("*.*")}
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("sessiond/")} == files
        wheel.extractall(scratch.home / "site")
    scratch.env["PYTHONPATH"] = str(scratch.home / "site")
    where = scratch.out("-c", "import sessiond.daemon.app as p; print(p.__file__)", program="python")
    assert where.startswith(str(scratch.home / "site"))
    scratch.start()
    assert "Started" in scratch.out("append", "k", "hello")


def test_a_type_checker_knows_the_clients_and_passes_the_examples(scratch):
    project = scratch.home / "project"
    for name in ("client", "protocol"):
        shutil.copytree(ROOT / name, project / "sessiond" / name, ignore=shutil.ignore_patterns("__pycache__"))
    (project / "use.py").write_text("""
from typing import assert_type
from sessiond.client import AsyncClient, Client, results

assert_type(Client().session_get("k"), results.Entry)
assert_type(Client().session("k").context(budget=5)["tokens"], int)
Client().session("k").context(format="xml")

async def main() -> None:
    assert_type((await AsyncClient().search("x", limit=5))["hits"][0]["seq"], int)
    await AsyncClient().session("k").pin(sek=1)
""")
    shutil.copytree(ROOT / "docs/examples", project, dirs_exist_ok=True)
    (project / "pyrightconfig.json").write_text('{"typeCheckingMode": "standard", "include": ["*.py"]}')
    done = scratch.run("--project", project, "--outputjson", "--pythonpath", sys.executable, program="basedpyright")
    faults = [
        (Path(one["file"]).name, one["range"]["start"]["line"]) for one in json.loads(done.stdout)["generalDiagnostics"]
    ]
    assert faults == [("use.py", 6), ("use.py", 10)], done.stdout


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


def test_every_module_and_class_says_what_it_is():
    lacking = []
    for path in (path for name in PACKAGES for path in (ROOT / name).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Module | ast.ClassDef) and not ast.get_docstring(node):
                lacking.append(f"{path.relative_to(ROOT)}: {getattr(node, 'name', 'the module')}")
    assert lacking == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/glossary.md", "CONTRIBUTING.md"])
def test_the_paths_that_the_map_names_exist(page):
    top_level = "|".join((*PACKAGES, "tests", "docs"))
    paths = re.findall(rf"`((?:{top_level})/[\w./]*)`", (ROOT / page).read_text())
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
