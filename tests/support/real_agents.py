"""The real agents, with a scratch home, set up to talk to the mock model."""

import http.client
import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

from sessiond.protocol.agents import agent_named
from support.project import ROOT

MODULES = ROOT / "tests/agents/node_modules"
# Before the prompt, to start a conversation with no terminal.
_HEADLESS = {
    "claude": ["--allowedTools=Bash", "-p"],
    "codex": ["exec", "--skip-git-repo-check", "--sandbox=danger-full-access"],
    "gemini": ["-m", "gemini-2.5-flash", "--yolo", "-p"],
    "pi": ["-p"],
    "copilot": ["--allow-all-tools", "-p"],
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


def _call_copilot(process, method, **params):
    """It speaks JSON-RPC with a header before each message."""
    request = json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode()
    process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(request), request))
    process.stdin.flush()
    while True:
        size = int(http.client.parse_headers(process.stdout)["Content-Length"])
        message = json.loads(process.stdout.read(size))
        if message.get("id") == method:
            assert "error" not in message, message
            return message["result"]


class RealAgents:
    def __init__(self, scratch, model):
        self.scratch, self.model, home = scratch, model, scratch.home
        self.project = home / "my project"
        self.project.mkdir()
        # Their own launchers are made by install scripts, which are not run.
        (home / "bin").mkdir()
        (home / "bin/claude").symlink_to(next(MODULES.glob("@anthropic-ai/claude-code-*/claude")))
        (home / "bin/opencode").symlink_to(min(MODULES.glob("opencode-linux-*/bin/opencode")))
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
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
            "COPILOT_MODEL": "mock",
        }
        opencode_provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model.url}/v1"},
            "models": {"mock": {}},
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
            ".config/opencode/opencode.json": json.dumps(
                {"model": "mock/mock", "provider": {"mock": opencode_provider}}
            ),
        }.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content)

    def run(self, *command, cwd=None, input=""):
        done = subprocess.run(
            command,
            env=self.scratch.env,
            cwd=cwd or self.project,
            input=input,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def send(self, agent, prompt, *resuming, cwd=None):
        self.model.requests.clear()
        program = agent_named(agent).program
        if program == "opencode":
            # As an argument, the prompt would gain quotation marks.
            self.run(program, "run", *resuming, cwd=cwd, input=prompt)
            return
        flags = _HEADLESS[program]
        self.run(program, *([*flags, *resuming] if agent == "codex" else [*resuming, *flags]), prompt, cwd=cwd)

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

    @contextmanager
    def opencode_server(self):
        """Give a function that posts to `opencode serve`, which is what opencode's own terminal interface talks to."""
        command = ["opencode", "serve"]
        with subprocess.Popen(
            command, env=self.scratch.env, cwd=self.project, text=True, stdout=subprocess.PIPE
        ) as process:
            try:
                url = next(line.split()[-1] for line in process.stdout if "listening on" in line)
                yield lambda path, **body: httpx.post(url + path, json=body, timeout=120).raise_for_status()
            finally:
                process.kill()

    def copilot_call(self, session, method, **params):
        """Call a method of Copilot CLI's server on a session, as its commands `/fork` and `/rewind` do."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        command = ["copilot", "--headless", "--stdio"]
        with subprocess.Popen(command, env=self.scratch.env, cwd=self.project, **pipes) as process:
            _call_copilot(process, "session.resume", sessionId=session)
            result = _call_copilot(process, method, sessionId=session, **params)
            _call_copilot(process, "session.destroy", sessionId=session)
        return result

    def trust_codex_hooks(self):
        """Do what `/hooks` does, with the keys and hashes that Codex itself gives."""
        with self.codex_server() as server:
            (listed,) = server.call("hooks/list", cwds=[str(self.project)])["data"]
        with (self.scratch.home / ".codex/config.toml").open("a") as config:
            for hook in listed["hooks"]:
                config.write(f'[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')
