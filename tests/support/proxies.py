"""What can stand between a remote client and `sessions web`: a real nginx with TLS, and a proxy that misbehaves."""

import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from .docs import blocks
from .scratch import eventually

PUBLIC_NAME = "sessions.test"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Nginx:
    """nginx as the docs configure it, in front of two servers. Its certificate is for PUBLIC_NAME and localhost."""

    def __init__(self, scratch, first, second):
        program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        if not (program and shutil.which("openssl")):
            pytest.skip("it needs nginx and openssl")
        folder = scratch.home / "nginx"
        folder.mkdir()
        self.port = free_port()
        self.certificate = folder / "sessiond.crt"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
        names = f"subjectAltName=DNS:{PUBLIC_NAME},DNS:localhost"
        files = ["-keyout", folder / "sessiond.key", "-out", self.certificate]
        subprocess.run([*request.split(), "-addext", names, *files], check=True, capture_output=True)

        (site,) = [block.code for block in blocks("text") if "upstream sessiond" in block.code]
        for in_docs, here in {
            "listen 443": f"listen 127.0.0.1:{self.port}",
            ":8377;": f":{first.http.base_url.port};",
            ":8378;": f":{second.http.base_url.port};",
            "sessions.example.com": PUBLIC_NAME,
            "/etc/ssl": str(folder),
        }.items():
            assert in_docs in site
            site = site.replace(in_docs, here)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        main = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {temporary} {site} }}")
        self._command = (program, "-p", folder, "-e", folder / "log", "-c", folder / "nginx.conf")
        self._scratch = scratch
        self.start()

    def start(self):
        self.process = self._scratch.spawn(*self._command)
        eventually(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None


class FaultyProxy(ThreadingHTTPServer):
    """A proxy for calls. `faults` has, by method, what the next requests get: a status, `lost` or `cut short`.

    With a status under 500 the request is not passed on.
    """

    def __init__(self, web):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.web = web
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = {}
        self.paths = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.paths.append(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        faults = self.server.faults.get(self.path.rpartition("/")[2])
        fault = faults.pop(0) if faults else None
        # As a careless page might, it repeats the request's headers.
        page = f"<html>{self.headers}</html>".encode()
        if isinstance(fault, int) and fault < 500:
            return self._respond(fault, "text/html", page)
        url = self.server.web.origin + self.path.removeprefix("/prefix")
        headers = {"Authorization": self.headers["Authorization"]}
        passed_on = httpx.post(url, content=body, headers=headers, trust_env=False, verify=False)
        if fault == "lost":
            return None
        if isinstance(fault, int):
            return self._respond(fault, "text/html", page)
        content = passed_on.content[:-5] if fault == "cut short" else passed_on.content
        return self._respond(passed_on.status_code, passed_on.headers["content-type"], content)

    def _respond(self, status, media_type, body):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Location", f"{self.server.url}/moved/{self.headers['Authorization'].split()[1]}")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
