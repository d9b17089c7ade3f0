import json
import shutil
import subprocess
from pathlib import Path

from sessiond.protocol.locations import locate
from support.docs import blocks
from support.node import node_command, run_node_tests
from support.project import ROOT


def test_the_client_against_a_daemon(daemon):
    run_node_tests(daemon, Path(__file__).with_name("client.test.ts"))


def test_the_docs_example_runs_with_a_copy_of_the_client(daemon):
    (block,) = blocks("ts")
    shutil.copytree(ROOT / "client/typescript", daemon.home / "typescript")
    script = daemon.home / "example.mts"
    script.write_text(f"{block.code}\nconsole.log(JSON.stringify(messages));")
    shown = subprocess.check_output(node_command(script), env=daemon.env | {"TMPDIR": str(daemon.home)})
    assert json.loads(shown) == [{"role": "user", "content": "Why is billing slow?"}]


def test_it_looks_for_the_socket_where_the_daemon_listens(scratch):
    places = [
        {},
        {"XDG_RUNTIME_DIR": "/run/user/5", "XDG_DATA_HOME": "/data"},
        {"XDG_RUNTIME_DIR": "relative", "XDG_DATA_HOME": ""},
        {"SESSIOND_HOME": "/a store", "XDG_RUNTIME_DIR": "/run/user/5"},
        {"SESSIOND_HOME": "~/store"},
    ]
    profiles = [{}, {"SESSIOND_PROFILE": "work"}, {"SESSIOND_PROFILE": "default"}]
    environments = [{"HOME": str(scratch.home)} | place | profile for place in places for profile in profiles]
    script = scratch.home / "paths.mts"
    script.write_text(
        f"import {{ socketPaths }} from {json.dumps(str(ROOT / 'client/typescript/locations.ts'))};"
        f"console.log(JSON.stringify({json.dumps(environments)}.map(socketPaths)));"
    )
    found = json.loads(subprocess.check_output(node_command(script), env=scratch.env | {"TMPDIR": str(scratch.home)}))
    assert found == [list({str(one.socket): 0, str(one.fallback_socket): 0}) for one in map(locate, environments)]
