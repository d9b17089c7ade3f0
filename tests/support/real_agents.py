"""The real agents, with a scratch home, set up to talk to the mock model."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.project import ROOT

MODULES = ROOT / "tests/agents/node_modules"
# Before the prompt, to start a conversation with no terminal.
_HEADLESS = {
    "claude": ["--allowedTools=Bash", "-p"],
    "codex": ["exec", "--skip-git-repo-check", "--sandbox=danger-full-access"],
    "gemini": ["-m", "gemini-2.5-flash", "--yolo", "-p"],
    "pi": ["-p"],
}


class _CodexServer:
    """A client of `codex app-server`, which is what Codex's own terminal interface talks to."""

    def __init__(self, process):
        self._process = process

    def call(self, method, **params):
        print(json.dumps({"id": method, "method": method, "params": params}), file=self._process.stdin, flush=True)
        return self.wait_for("id", method)["result"]

    def wait_for(self, field, value):
        return next(message for message in map(json.loads, self._process.stdout) if message.get(field) == value)


class RealAgents:
    def __init__(self, scratch, model):
        self.scratch, self.model, home = scratch, model, scratch.home
        self.project = home / "my project"
        self.project.mkdir()
        # Its own launcher is made by an install script, which is not run.
        (home / "bin").mkdir()
        (home / "bin/claude").symlink_to(next(MODULES.glob("@anthropic-ai/claude-code-*/claude")))
        folders = (home / "bin", MODULES / ".bin", Path(shutil.which("node")).parent)
        scratch.env |= {
            "PATH": os.pathsep.join([*map(str, folders), scratch.env["PATH"]]),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MOCK_KEY": "dummy",
            "PI_OFFLINE": "1",
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        provider = {
            "baseUrl": f"{model.url}/v1",
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "mock"}],
        }
        for name, content in {
            ".codex/config.toml": 'model = "mock"\nmodel_provider = "mock"\n[model_providers.mock]\nname = "mock"\n'
            f'base_url = "{model.url}/v1"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n',
            ".pi/agent/models.json": json.dumps({"providers": {"mock": provider}}),
            ".pi/agent/settings.json": json.dumps({"defaultProvider": "mock", "defaultModel": "mock"}),
            ".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}),
        }.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content)

    def run(self, *command, cwd=None):
        done = subprocess.run(
            command,
            env=self.scratch.env,
            cwd=cwd or self.project,
            input="",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def send(self, agent, prompt, *resuming, cwd=None):
        self.model.requests.clear()
        flags = _HEADLESS[agent]
        self.run(agent, *([*flags, *resuming] if agent == "codex" else [*resuming, *flags]), prompt, cwd=cwd)

    def ask(self, agent, prompt, *resuming, cwd=None):
        """The conversation as the model was last sent it."""
        self.send(agent, prompt, *resuming, cwd=cwd)
        request = next(one for one in reversed(self.model.requests) if json.dumps(prompt)[1:-1] in json.dumps(one))
        return request.get("messages") or request.get("input") or request["contents"]

    def go_on(self, printed, prompt):
        """With the command that `sessions resume --print` gave."""
        (_, cwd), *steps, (agent, *resuming) = map(shlex.split, printed.split(" && "))
        for step in steps:
            self.run(*step, cwd=cwd)
        return self.ask(agent, prompt, *resuming, cwd=cwd)

    @contextmanager
    def codex_server(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        command = ["codex", "app-server"]
        with subprocess.Popen(command, env=self.scratch.env, cwd=self.project, text=True, **pipes) as process:
            server = _CodexServer(process)
            server.call("initialize", clientInfo={"name": "test", "version": "1"})
            yield server

    def trust_codex_hooks(self):
        """Do what `/hooks` does, with the keys and hashes that Codex itself gives."""
        with self.codex_server() as server:
            (listed,) = server.call("hooks/list", cwds=[str(self.project)])["data"]
        with (self.scratch.home / ".codex/config.toml").open("a") as config:
            for hook in listed["hooks"]:
                config.write(f'[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')
