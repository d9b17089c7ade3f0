"""The container's command and health check, run without a container, and the compose file."""

import json
import os
import re
import shutil
import signal
import socket
import sys
import tomllib
from pathlib import Path

import pytest

from sessiond.client import Client
from sessiond.client.transport.process import daemon_pid
from sessiond.protocol.locations import locate
from support.dashboard import Dashboard
from support.project import ROOT
from support.proxies import is_listening
from support.scratch import eventually
from support.talk import contents, user

CONTAINERFILE = (ROOT / "container/Containerfile").read_text()
TOKEN = "a-long-secret"


def command_after(instruction):
    return json.loads(re.search(rf"^\s*{instruction} (\[.*\])$", CONTAINERFILE, re.MULTILINE)[1])


def entrypoint_arguments():
    """The last `--host` counts, so it listens on loopback."""
    program, command, *arguments = command_after("ENTRYPOINT")
    assert (program, command) == ("sessions", "web")
    return [*arguments, "--host", "127.0.0.1"]


@pytest.fixture
def server(scratch):
    scratch.env["SESSIOND_WEB_TOKEN"] = TOKEN
    started = Dashboard(scratch, *entrypoint_arguments())
    yield started
    output = started.link + started.close()
    assert TOKEN not in output and "Traceback" not in output, output


def test_it_does_not_start_without_a_token(scratch):
    done = scratch.run("web", *entrypoint_arguments())
    assert done.returncode == 1 and "SESSIOND_WEB_TOKEN" in done.stderr
    assert not scratch.store.exists()


def test_it_does_not_start_beside_another_daemon(daemon):
    daemon.env["SESSIOND_WEB_TOKEN"] = TOKEN
    done = daemon.run("web", *entrypoint_arguments(), "--port", 0)
    assert (done.returncode, done.stdout) == (1, "") and "did not start" in done.stderr
    assert daemon.process.poll() is None


def test_the_health_check_passes_only_while_it_is_ready(server, scratch):
    program, *arguments = (word.replace("http://127.0.0.1:8377", server.origin) for word in command_after("CMD"))
    assert server.origin in arguments[-1]
    assert scratch.run(*arguments, program=program).returncode == 0
    with scratch.frozen():
        assert scratch.run(*arguments, program=program).returncode == 1


def test_sigterm_lets_a_request_finish_and_then_stops_the_daemon_cleanly(server, scratch):
    port = server.http.base_url.port
    body = json.dumps({"session": "k", "messages": [user("Under way")]}).encode()
    head = f"POST /api/session.append HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    with Client(url=server.origin, token=TOKEN).subscribe(), socket.create_connection(("127.0.0.1", port)) as request:
        request.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        assert b" 100 " in request.recv(1000)
        server.process.terminate()
        eventually(lambda: not is_listening(port))
        request.sendall(body)
        assert b" 200 " in request.recv(1000)
        assert server.process.wait(60) == 0
    scratch.start()
    assert scratch.call("daemon.status")["unclean_stop"] is None
    assert contents(scratch.call("session.read", session="k")["messages"]) == ["Under way"]


def test_it_fails_when_its_daemon_dies(server, scratch):
    os.kill(scratch.call("daemon.ping")["pid"], signal.SIGKILL)
    assert server.process.wait(60) == 1
    assert "killed by signal 9" in server.process.stderr.read()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a child when its parent dies")
def test_its_daemon_does_not_outlive_it(server, scratch):
    assert daemon_pid(locate(scratch.env))
    server.process.send_signal(signal.SIGKILL)
    eventually(lambda: daemon_pid(locate(scratch.env)) is None)


def test_the_image_gets_every_package_and_does_not_run_as_root():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    copied = set(re.findall(r"^COPY (\w+) \1$", CONTAINERFILE, re.MULTILINE))
    assert copied == {package.split(".")[1] for package in packages}
    assert re.findall(r"^USER (.*)", CONTAINERFILE, re.MULTILINE) == ["10001:10001"]


def test_the_compose_file_is_valid_and_needs_its_secrets(scratch):
    program = shutil.which("docker-compose")
    if not program:
        pytest.skip("it needs docker-compose")
    arguments = ("-f", ROOT / "container/compose.yaml", "config", "--format", "json")
    secrets = {"SESSIOND_WEB_TOKEN": TOKEN, "POSTGRES_PASSWORD": "another"}
    for missing in secrets:
        scratch.env |= secrets | {missing: ""}
        done = scratch.run(*arguments, program=program)
        assert done.returncode != 0 and missing in done.stderr
    scratch.env |= secrets
    services = scratch.json(*arguments, program=program)["services"]
    database = services.pop("database")
    assert "ports" not in database
    assert [service["volumes"][0]["source"] for service in services.values()] == ["first", "second"]
    for service in services.values():
        assert service["environment"]["SESSIOND_POSTGRES_URL"] == "postgresql://sessiond:another@database/sessiond"
        assert Path(service["build"]["context"], service["build"]["dockerfile"]).read_text() == CONTAINERFILE
