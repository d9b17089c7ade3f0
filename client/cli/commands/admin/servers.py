"""`sessions mcp` and `sessions web`."""

import argparse
import os
import signal
import sys
from functools import partial

from .....protocol.errors import Unavailable
from ....extras import missing_extra_message
from ....transport.address import is_remote
from ...arguments import Options, Parser, count, set_handler
from ...output import print_note
from ...standard_input import limited_to_requests

_DEFAULT_PORT = 8377


def configure_mcp(parser: Parser) -> None:
    parser.epilog = "An agent starts it in a project's folder. It needs the extra `mcp`."
    parser.add_argument("--read-only", action="store_true", help="leave out the tools that write records and memory")
    parser.add_argument("--all-projects", action="store_true", help="reach every session, not only this project's")
    parser.add_argument("--all-tools", action="store_true", help="offer every tool, not only the main ones")
    parser.add_argument("--no-redact", action="store_true", help="do not mask keys, tokens and passwords")
    set_handler(parser, run_mcp, json=False)


def run_mcp(options: Options) -> None:
    try:
        from ....mcp.server import build
    except ImportError as error:
        raise _missing_extra("mcp", error) from None
    server = build(
        read_only=options.read_only,
        all_projects=options.all_projects,
        all_tools=options.all_tools,
        redact=not options.no_redact,
    )
    with limited_to_requests():
        server.run("stdio")


def configure_web(parser: Parser) -> None:
    parser.epilog = "It needs the extra `web`. The token is SESSIOND_WEB_TOKEN, or else a fresh one."
    parser.add_argument(
        "--port", type=_port, metavar="N", help=f"the default is {_DEFAULT_PORT}, or the next free; 0 is any"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the link")
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="listen there; beyond loopback, the token must be set"
    )
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="also answer to this name, such as a proxy's"
    )
    parser.add_argument(
        "--with-daemon",
        action="store_true",
        help="for a container: run the daemon too, and stop it at the end; the token must be set",
    )
    set_handler(parser, run_web, json=False)


def run_web(options: Options) -> None:
    try:
        from ....web.server import serve
    except ImportError as error:
        raise _missing_extra("web", error) from None
    if is_remote():
        print_note("SESSIOND_URL is set, but `sessions web` serves the store of this machine.")
    # The server stops in good order and then raises the signal again, which must not skip the cleanup.
    signal.signal(signal.SIGTERM, lambda _signal, _frame: sys.exit(0))
    # Whoever runs a server has told its clients the port.
    try_next_ports = options.port is None and not options.with_daemon
    port = _DEFAULT_PORT if options.port is None else options.port
    open_browser = _has_browser() and not (options.no_browser or options.with_daemon)
    announce = partial(_announce, with_daemon=options.with_daemon)
    serve(options.host, port, try_next_ports, options.allow_host, open_browser, options.with_daemon, announce)


def _has_browser() -> bool:
    """Tell whether a browser can be opened. With no display, it would be one that takes over this terminal."""
    return sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))


def _port(text: str) -> int:
    if count(text) > 65_535:
        raise argparse.ArgumentTypeError(f"expected at most 65535, not {text}")
    return int(text)


def _announce(link: str, is_private: bool, with_daemon: bool) -> None:
    print(link, flush=True)
    ending = "stops serving and the daemon" if with_daemon else "stops serving, and leaves the daemon"
    print_note(f"Open that link for the dashboard; the API is under /api. Ctrl-C {ending}.")
    if not is_private:
        print_note("Other machines can reach it, and nothing is encrypted. Put it behind TLS or a tunnel.")


def _missing_extra(extra: str, error: ImportError) -> Unavailable:
    message = missing_extra_message(extra, error, needed_by=f"`sessions {extra}`", installer="pipx install --force")
    return Unavailable(message)
