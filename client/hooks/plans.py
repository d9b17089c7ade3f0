"""Working out what an install or an uninstall would change, and then changing it."""

from typing import NamedTuple

from ...protocol.locations import locate
from .files import FileChange, Receipt, read_file
from .setups import Setup


class Plan(NamedTuple):
    """The change to one agent's file. It may be none."""

    setup: Setup
    change: FileChange

    @property
    def changes_file(self) -> bool:
        return self.change.before != self.change.after


def _receipt(setup: Setup) -> Receipt:
    return Receipt(locate().home / "hooks", setup.path)


def _checked(setup: Setup, before: str | None, after: str | None) -> Plan:
    plan = Plan(setup, FileChange(setup.path, before, after))
    if plan.changes_file:
        plan.change.check_writable()
    return plan


def plan_install(setup: Setup) -> Plan:
    text = read_file(setup.path)
    return _checked(setup, text, setup.with_hook(text, setup.command))


def plan_uninstall(setup: Setup) -> Plan:
    text = read_file(setup.path)
    if text is None or setup.installed_command(text) is None:
        return _checked(setup, text, text)
    return _checked(setup, text, _receipt(setup).original(setup.without_hook(text)))


def install(plan: Plan) -> None:
    setup, change = plan
    if setup.installed_command(change.before or "") is None:
        _receipt(setup).write(change.before, setup.without_hook(change.after or ""))
    setup.write_files()
    if plan.changes_file:
        change.apply()


def uninstall(plan: Plan) -> None:
    plan.change.apply()
    plan.setup.remove_files()
    _receipt(plan.setup).discard()
