"""The part of `LogAdmin` that is about other hosts, for a backend that has none."""


class Unshared:
    """The base of the backends that only one daemon uses."""

    def other_daemons(self) -> list[str]:
        return []

    def is_kept_by_others(self) -> bool:
        return False

    def has_erasures_waiting(self) -> bool:
        return False

    def note_migration_in(self) -> None:
        """No other host purges anything."""

    def note_migration_out(self) -> None:
        """No other host goes on with it."""
