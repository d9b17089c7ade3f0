"""`sessions hooks install`, `status` and `uninstall`."""

import difflib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, redirect_stdout

from .....protocol.agents import agent_named, folder_variables
from .....protocol.errors import NotFound, SessiondError, suggestion
from .....protocol.locations import locate
from .....protocol.results.agents import Place
from .....protocol.secrets.redaction import Redactor
from ....display.phrases import abbreviate_home, join_words
from ....hooks import plans
from ....hooks.plans import Plan
from ....hooks.registry import SETUPS
from ....hooks.setups import PiSetup, Setup
from ....hooks.status import HookStatus, cause_of, is_followed, status_of
from ....transport.autostart import connect
from ...arguments import Options, Parser, set_handler
from ...output import print_error, print_json, print_line, print_note
from ...progress import call_with_progress
from ...standard_input import read_answer
from .follow import installed_agents

_AGENT_NAMES = ", ".join(SETUPS)
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def _add_agents(parser: Parser, default: str) -> None:
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"{_AGENT_NAMES}; the default is {default}")


def _add_yes(parser: Parser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")


def configure_status(parser: Parser) -> None:
    _add_agents(parser, "all")
    set_handler(parser, run_status)


def configure_install(parser: Parser) -> None:
    _add_agents(parser, "those that are installed, but for openclaw")
    _add_yes(parser)
    parser.epilog = "It shows each change first. An agent that is not followed yet is followed from then on."
    set_handler(parser, run_install)


def configure_uninstall(parser: Parser) -> None:
    _add_agents(parser, "all")
    _add_yes(parser)
    parser.epilog = "It shows each change first. The agents stay followed."
    set_handler(parser, run_uninstall)


def _setups(names: list[str]) -> list[Setup]:
    chosen: dict[str, Setup] = {}
    for name in names:
        agent = agent_named(name)
        if agent is None or agent.name not in SETUPS:
            advice = suggestion(name, list(SETUPS)) or f"; there are for {_AGENT_NAMES}"
            raise NotFound(f'there are no hooks for "{name}"{advice}')
        chosen[agent.name] = SETUPS[agent.name](os.environ)
    return list(chosen.values())


def _all_setups() -> list[Setup]:
    return [setup for setup in _setups(list(SETUPS)) if not setup.is_context_engine or setup.path.exists()]


def run_status(options: Options) -> None:
    setups = _setups(options.agents) or _all_setups()
    try:
        followed = _followed()
    except SessiondError as error:
        followed = None
        print_error(f"the hooks say nothing while the daemon is away: {error}")
    _print_statuses(setups, followed, options.json)


def _followed() -> list[Place]:
    return connect().call("follow.list")["followed"]


def _print_status(setup: Setup, status: HookStatus) -> None:
    if status["installed"]:
        state = f"installed in {abbreviate_home(status['path'])}" + (", and trusted" if status["trusted"] else "")
    elif setup.agent in installed_agents():
        state = "not installed"
    else:
        state = f"not installed, nor is {setup.agent.label}"
    print_line((f"{setup.name:<9}", "bold"), state)
    for problem in status["problems"]:
        print_line(" " * 9, (f"Problem: {problem}", "red"))


def run_install(options: Options) -> int:
    present = [agent.name for agent in installed_agents() if agent.name in SETUPS]
    setups = _setups(options.agents or [name for name in present if not SETUPS[name].is_context_engine])
    if not setups:
        usual = ", ".join(name for name, setup in SETUPS.items() if not setup.is_context_engine)
        raise NotFound(f"none of {usual} is installed; name one to set it up all the same")
    followed = _followed()
    planned = _plan_each(setups, plans.plan_install)
    to_change = [plan for plan in planned if plan.changes_file or not plan.setup.has_current_files()]
    hooked = [plan.setup for plan in planned if not plan.setup.is_context_engine]
    to_follow = [setup for setup in hooked if not is_followed(setup, followed)]

    with _beside_json(options):
        for plan in to_change:
            if plan.setup.name not in present:
                print_line((f"{plan.setup.agent.label} does not seem to be installed.", "yellow"))
            _print_change(plan)
        for setup in to_follow:
            folders = join_words([abbreviate_home(str(folder)) for folder in setup.agent.folders(os.environ)])
            print_line((f"{setup.agent.label}: follow {folders}", "bold"))
        if to_follow:
            print_line(
                "  The hooks speak from sessiond's copy of a conversation. It keeps all that are there, and new ones."
            )
    if (to_change or to_follow) and not _is_confirmed(options):
        return 1

    failed = _apply_each(to_change, plans.install)
    if names := [setup.name for setup in to_follow if setup not in failed]:
        environment = folder_variables(os.environ)
        call_with_progress(connect(), "Taking in transcripts", "follow.add", agents=names, environment=environment)
    _print_statuses([plan.setup for plan in planned], _followed(), options.json)
    changed = [plan.setup for plan in to_change if plan.setup not in failed]
    if any(setup.is_context_engine for setup in changed):
        print_note("The plugin takes effect when OpenClaw's gateway is restarted.")
    if any(setup in hooked for setup in changed):
        print_note(
            "They take effect when an agent next starts. To have new conversations told where the last ones stopped,"
            f" put `hooks_recap = true` in {abbreviate_home(str(locate().config))}."
        )
    return int(len(planned) < len(setups) or bool(failed))


def _print_statuses(setups: list[Setup], followed: list[Place] | None, as_json: bool) -> None:
    statuses = [status_of(setup, followed) for setup in setups]
    if as_json:
        print_json(statuses)
        return
    for setup, status in zip(setups, statuses, strict=True):
        _print_status(setup, status)


def run_uninstall(options: Options) -> int:
    setups = _setups(options.agents) or _all_setups()
    planned = _plan_each(setups, plans.plan_uninstall)
    to_change = [plan for plan in planned if plan.changes_file]
    with _beside_json(options):
        for plan in to_change:
            _print_change(plan)
    if to_change and not _is_confirmed(options):
        return 1

    failed = _apply_each(to_change, plans.uninstall)
    removed = [plan.setup for plan in to_change if plan.setup not in failed]
    is_complete = len(planned) == len(setups) and not failed
    if options.json:
        print_json([status_of(setup, None) for setup in setups])
    elif removed:
        print_line(f"Removed the hooks from {join_words([setup.agent.label for setup in removed])}.")
        print_note("The sessions stay, and so does following; `sessions unfollow` ends that.")
        if any(setup.is_context_engine for setup in removed):
            print_note("OpenClaw goes on using the plugin until its gateway is restarted.")
    elif is_complete:
        print_line("No hooks are installed.")
    return int(not is_complete)


def _plan_each(setups: list[Setup], plan_for: Callable[[Setup], Plan]) -> list[Plan]:
    """Make each agent's plan. One whose file cannot be used is reported, and holds up no other."""
    planned: list[Plan] = []
    for setup in setups:
        try:
            planned.append(plan_for(setup))
        except (SessiondError, OSError) as error:
            _print_failure(setup, error)
    return planned


def _apply_each(planned: list[Plan], apply: Callable[[Plan], None]) -> list[Setup]:
    """Carry out each plan, and return the setups for which that failed."""
    failed: list[Setup] = []
    for plan in planned:
        try:
            apply(plan)
        except (SessiondError, OSError) as error:
            _print_failure(plan.setup, error)
            failed.append(plan.setup)
    return failed


def _print_failure(setup: Setup, error: Exception) -> None:
    print_error(f"{setup.path} is left as it is: {cause_of(error)}")


def _beside_json(options: Options) -> AbstractContextManager[object]:
    """With --json, standard output has only the result."""
    return redirect_stdout(sys.stderr) if options.json else nullcontext()


def _print_change(plan: Plan) -> None:
    setup, change = plan
    if setup.is_context_engine and not plan.changes_file:
        print_line((f"{setup.agent.label}: copy this version of the plugin", "bold"))
        return
    verb = "create" if change.before is None else "delete" if change.after is None else "change"
    link = "" if change.target == change.path else f", which is {abbreviate_home(str(change.target))}"
    print_line((f"{setup.agent.label}: {verb} {abbreviate_home(str(change.path))}{link}", "bold"))
    if not isinstance(setup, PiSetup):
        for line in _diff(change.before or "", change.after or ""):
            print_line((f"  {line}", _DIFF_STYLES.get(line[0], "")))
    elif change.after:
        print_line(("  + sessiond's extension, which runs ", "green"), (" ".join(setup.command.words()), "green"))


def _diff(before: str, after: str) -> Iterator[str]:
    """Yield the lines of a diff. Settings often hold keys, so those are masked."""
    redactor = Redactor()
    old, new = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else [] for text in (before, after))
    _old_name, _new_name, *lines = difflib.unified_diff(old, new, n=1, lineterm="")
    return map(redactor.redact, lines)


def _is_confirmed(options: Options) -> bool:
    if options.yes:
        return True
    sys.stdout.flush()
    if not (sys.stdin and sys.stdin.isatty()):
        print_error("nothing was changed; confirm it with --yes")
        return False
    print("Make these changes? [y/N] ", end="", file=sys.stderr, flush=True)
    if read_answer().strip().lower() in ("y", "yes"):
        return True
    print_note("Nothing was changed.")
    return False
