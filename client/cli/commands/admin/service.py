"""`sessions service`."""

from contextlib import suppress

from .....protocol.errors import Unavailable
from .....protocol.locations import locate
from ....transport import units
from ....transport.shutdown import stop_daemon
from ...arguments import Options, Parser, runs
from ...output import print_facts, print_json, remark, say


def service_parser(parser: Parser) -> None:
    parser.add_argument(
        "action", choices=["install", "uninstall", "status"], help="uninstall leaves the store as it is"
    )
    parser.add_argument("--no-start", action="store_true", help="with install: only write the units")
    runs(parser, _service)


def _service(options: Options) -> None:
    if options.action != "status":
        done = _install(options.no_start) if options.action == "install" else _uninstall()
        if not options.json:
            say(done)
            return
    _status(options)


def _install(only_write: bool) -> str:
    locations, folder = locate(), units.folder()
    names, rendered = units.names(locations), units.render(locations)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in rendered.items():
        (folder / name).write_text(text)
    written = f"Wrote {' and '.join(names)} in {folder}"
    if only_write:
        return f"{written}. `systemctl --user enable --now {names.service}` starts them."
    try:
        units.systemctl("daemon-reload")
    except Unavailable as error:
        raise Unavailable(
            f"{written}, but cannot start them: {error}. Without systemd, any command starts the daemon"
        ) from None
    units.systemctl("stop", *names)
    # One that a client started has the store's lock.
    stop_daemon(locations)
    units.systemctl("enable", "--now", *names)
    remark("To keep the timers running while you are logged out: loginctl enable-linger")
    return f"{written}, and started them. `journalctl --user -u {names.service.removesuffix('.service')}` has the log."


def _uninstall() -> str:
    installed = [path for name in units.names(locate()) if (path := units.folder() / name).exists()]
    if not installed:
        return "The service is not installed."
    try:
        units.systemctl("disable", "--now", *(path.name for path in installed))
    except Unavailable as error:
        remark(str(error))
    for path in installed:
        path.unlink()
    with suppress(Unavailable):
        units.systemctl("daemon-reload")
    return f"Removed the units. The sessions are still in {locate().home}."


def _status(options: Options) -> None:
    names = units.names(locate())
    installed = all((units.folder() / name).exists() for name in names)
    states: dict[str, dict[str, str]] = {}
    error = None
    try:
        for name in names if installed else ():
            shown = units.systemctl("show", "--property=ActiveState,UnitFileState", name)
            properties = {key: value for key, _, value in (line.partition("=") for line in shown.splitlines())}
            states[name] = {
                "active": properties.get("ActiveState", "unknown"),
                "enabled": properties.get("UnitFileState", "unknown"),
            }
    except Unavailable as failure:
        error = str(failure)
    serves = units.serves(locate())
    if options.json:
        print_json(
            {
                "installed": installed,
                "folder": str(units.folder()),
                "this_store": serves,
                "units": states,
                "error": error,
            }
        )
        return
    where = f"installed in {units.folder()}" if installed else "not installed; `sessions service install` does that"
    print_facts([
        ("Units", where),
        *((name.partition(".")[2].capitalize(), ", ".join(state.values())) for name, state in states.items()),
        ("Problem", (f"they are for another store than {locate().home}", "red") if installed and not serves else None),
        ("Problem", (error, "red") if error else None),
    ])  # fmt: skip
