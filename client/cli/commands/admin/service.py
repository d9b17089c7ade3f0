"""`sessions service`, and what other commands say of the service."""

import os
import sys

from .....protocol import config
from .....protocol.errors import SessiondError, Unavailable
from .....protocol.locations import locate
from .....protocol.settings import DECLARED
from ....display.phrases import join_words
from ....transport.autostart import connect
from ....transport.managers import service_for
from ....transport.service import Service
from ....transport.shutdown import stop_daemon
from ...arguments import Options, Parser, set_handler
from ...output import print_error, print_field, print_json, print_line, print_note
from ...standard_input import read_answer

FOLLOWING_ENDS = (
    "Following ends with the daemon, as at a reboot, and what an agent deletes before the next start is lost."
)


def configure_service(parser: Parser) -> None:
    parser.add_argument(
        "action", choices=["install", "uninstall", "status"], help="uninstall leaves the store as it is"
    )
    parser.add_argument("--no-start", action="store_true", help="with install: only write its files")
    set_handler(parser, run_service)


def run_service(options: Options) -> None:
    service = service_for(locate())
    if options.action == "status":
        _print_status(service, options.json)
        return
    outcome = _install(service, start=not options.no_start) if options.action == "install" else _uninstall(service)
    if options.json:
        _print_status(service, as_json=True)
    else:
        print_line(outcome)


def _install(service: Service, start: bool) -> str:
    """Write the service's files and start it, and return a sentence that says so."""
    service.write()
    written = f"Wrote {' and '.join(service.names)} in {service.folder}"
    if not start:
        return f"{written}. `{service.install_command}` starts the service."
    try:
        service.prepare()
    except Unavailable as error:
        advice = f"Without {service.manager}, any command starts the daemon"
        raise Unavailable(f"{written}, but cannot start the service: {error}. {advice}") from None
    # A daemon that a client started has the store's lock.
    stop_daemon(service.locations)
    service.enable()
    if variables := _settings_in_environment():
        print_note(f"The service does not see {join_words(variables)}; put settings in {service.locations.config}.")
    if service.manager == "systemd":
        print_note("To keep it running while you are logged out: loginctl enable-linger")
    return f"{written}, and started the service. {service.log_advice()}"


def _settings_in_environment() -> list[str]:
    """Name the variables that would set something for a daemon that this shell starts."""
    variables = (config.variable(name) for name in DECLARED if name != "autostart")
    return [variable for variable in variables if variable in os.environ]


def _uninstall(service: Service) -> str:
    """Stop and remove the service, and return a sentence that says so."""
    if not service.existing_files():
        return "The service is not installed."
    try:
        service.disable()
    except Unavailable as error:
        print_note(str(error))
    service.remove()
    return f"Removed the service. The sessions are still in {service.locations.home}."


def _print_status(service: Service, as_json: bool) -> None:
    is_installed = len(service.existing_files()) == len(service.names)
    is_for_this_store = service.is_for_this_store()
    states: dict[str, dict[str, str]] = {}
    problem = None
    if is_installed:
        try:
            states = service.states()
        except Unavailable as error:
            problem = str(error)

    if as_json:
        print_json(
            {
                "manager": service.manager,
                "installed": is_installed,
                "folder": str(service.folder),
                "this_store": is_for_this_store,
                "units": states,
                "error": problem,
            }
        )
        return
    if not is_installed:
        print_field("Service", f"not installed; `{service.install_command}` does that")
        return
    print_field("Service", f"installed in {service.folder}")
    for name, state in states.items():
        print_field("State", f"{name}: {', '.join(state.values())}")
    if not is_for_this_store:
        print_field("Problem", (f"it is for another store than {service.locations.home}", "red"))
    if problem:
        print_field("Problem", (problem, "red"))


def _serves_another_store(service: Service) -> bool:
    return bool(service.existing_files()) and not service.is_for_this_store()


def why_missing(service: Service) -> str:
    """Say why a service does not start the daemon at login, and what to do. It can follow "The service is"."""
    if _serves_another_store(service):
        return f"installed for another store; `{service.install_command}` moves it to this one"
    if not service.existing_files():
        state = "not installed"
    elif service.is_outdated():
        state = "out of date"
    else:
        state = "not enabled"
    if service.has_manager():
        return f"{state}; `{service.install_command}` starts the daemon at each login"
    return (
        f"{state}, and `{service.install_command}` needs {service.manager}, which does not answer here;"
        " without it, run `sessions status` at each login"
    )


def warn_if_following_ends(may_offer: bool) -> None:
    """Say so if nothing starts the daemon at login. With `may_offer`, at a terminal, offer to install the service."""
    service = service_for(locate())
    if service.starts_at_login():
        return
    print_line((FOLLOWING_ENDS, "yellow"), file=sys.stderr)
    is_at_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
    can_offer = may_offer and is_at_terminal and not _serves_another_store(service) and service.has_manager()
    if not (can_offer and _agrees("Install the service, which starts it at each login?")):
        print_note(f"The service is {why_missing(service)}.")
        return
    try:
        print_line(_install(service, start=True))
    except (SessiondError, OSError) as error:
        print_error(str(error))
        # The daemon may have been stopped for it.
        connect().close()


def _agrees(question: str) -> bool:
    """Ask a question to which Enter says yes. The end of the input says no."""
    print(f"{question} [Y/n] ", end="", file=sys.stderr, flush=True)
    answer = read_answer()
    return bool(answer) and answer.strip().lower() in ("", "y", "yes")
