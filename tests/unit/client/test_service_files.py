import os
import shlex
import shutil
import subprocess

import pytest

from sessiond.client.transport import launchd, units
from sessiond.client.transport.systemd import SystemdService
from sessiond.protocol.errors import Invalid
from sessiond.protocol.locations import locate


@pytest.mark.parametrize("name", ["o'neil", 'a "b" \\n 100% ${HOME} $$', "a b;é%h"])
def test_units_load_and_run_the_python_that_installed_them(tmp_path, monkeypatch, name):
    python = tmp_path / name / "python"
    python.parent.mkdir()
    python.write_text('#!/bin/sh\nprintf "%s|" "$0" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(units, "DAEMON_COMMAND", (str(python), "-P"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("SESSIOND_HOME", f"/srv/{name}")
    service = SystemdService(locate())
    service.write()
    assert service.installed_python() == str(python) and not service.is_outdated()

    lines = (service.folder / "sessiond.service").read_text().splitlines()
    command = next(line for line in lines if line.startswith("ExecStart=")).removeprefix("ExecStart=")
    words = shlex.split(command.replace("%%", "%").replace("$$", "$"))
    assert subprocess.check_output(words, text=True) == f"{python}|-P|"

    if shutil.which("systemd-analyze"):
        verify = ["systemd-analyze", "--user", "--recursive-errors=no", "verify", *service.existing_files()]
        environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
        done = subprocess.run(verify, env=environment, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("kind", [SystemdService, launchd.LaunchAgent])
@pytest.mark.parametrize(
    ("name", "cause"), [("a\nb", "control"), ("a\rb", "control"), ("a\udcff", "UTF-8"), ("a\uffff", "UTF-8")]
)
def test_a_path_that_no_manager_can_read_is_refused_with_the_cause(monkeypatch, kind, name, cause):
    monkeypatch.setenv("SESSIOND_HOME", f"/srv/{name}")
    with pytest.raises(Invalid, match=cause):
        kind(locate()).render()
