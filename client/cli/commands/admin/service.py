"""`sessions service`."""

from contextlib import suppress

from .....protocol.errors import Unavailable
from .....protocol.locations import locate
from ....transport import units
from ....transport.shutdown import stop_daemon
from ...arguments import Options, Parser, set_handler
from ...output import print_field, print_json, print_line, print_note


def configure_service(parser: Parser) -> None:
    parser.add_argument(
        "action", choices=["install", "uninstall", "status"], help="uninstall leaves the store as it is"
    )
    parser.add_argument("--no-start", action="store_true", help="with install: only write the units")
    set_handler(parser, run_service)


def run_service(options: Options) -> None:
    if options.action == "status":
        _print_status(options.json)
        return
    outcome = _install(start=not options.no_start) if options.action == "install" else _uninstall()
    if options.json:
        _print_status(as_json=True)
    else:
        print_line(outcome)


def _install(start: bool) -> str:
    """Write the units and start them, and return a sentence that says so."""
    locations = locate()
    folder = units.folder()
    names = units.names(locations)
    rendered = units.render(locations)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in rendered.items():
        (folder / name).write_text(text)
    written = f"Wrote {' and '.join(names)} in {folder}"
    if not start:
        return f"{written}. `systemctl --user enable --now {names.service}` starts them."
    try:
        units.systemctl("daemon-reload")
    except Unavailable as error:
        raise Unavailable(
            f"{written}, but cannot start them: {error}. Without systemd, any command starts the daemon"
        ) from None
    units.systemctl("stop", *names)
    # A daemon that a client started has the store's lock.
    stop_daemon(locations)
    units.systemctl("enable", "--now", *names)
    print_note("To keep the timers running while you are logged out: loginctl enable-linger")
    return f"{written}, and started them. `journalctl --user -u {names.service.removesuffix('.service')}` has the log."


def _uninstall() -> str:
    """Stop and remove the units, and return a sentence that says so."""
    paths = [units.folder() / name for name in units.names(locate())]
    installed = [path for path in paths if path.exists()]
    if not installed:
        return "The service is not installed."
    try:
        units.systemctl("disable", "--now", *(path.name for path in installed))
    except Unavailable as error:
        print_note(str(error))
    for path in installed:
        path.unlink()
    with suppress(Unavailable):
        units.systemctl("daemon-reload")
    return f"Removed the units. The sessions are still in {locate().home}."


def _unit_state(name: str) -> dict[str, str]:
    properties: dict[str, str] = {}
    for line in units.systemctl("show", "--property=ActiveState,UnitFileState", name).splitlines():
        key, _, value = line.partition("=")
        properties[key] = value
    return {"active": properties.get("ActiveState", "unknown"), "enabled": properties.get("UnitFileState", "unknown")}


def _print_status(as_json: bool) -> None:
    locations = locate()
    folder = units.folder()
    names = units.names(locations)
    is_installed = all((folder / name).exists() for name in names)
    is_for_this_store = units.are_installed_for(locations)
    states: dict[str, dict[str, str]] = {}
    problem = None
    if is_installed:
        try:
            for name in names:
                states[name] = _unit_state(name)
        except Unavailable as error:
            problem = str(error)

    if as_json:
        print_json(
            {
                "installed": is_installed,
                "folder": str(folder),
                "this_store": is_for_this_store,
                "units": states,
                "error": problem,
            }
        )
        return
    if not is_installed:
        print_field("Units", "not installed; `sessions service install` does that")
        return
    print_field("Units", f"installed in {folder}")
    for name, state in states.items():
        _, _, unit_type = name.partition(".")
        print_field(unit_type.capitalize(), ", ".join(state.values()))
    if not is_for_this_store:
        print_field("Problem", (f"they are for another store than {locations.home}", "red"))
    if problem:
        print_field("Problem", (problem, "red"))
