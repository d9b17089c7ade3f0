"""The error for an optional part that is used without its extra."""

from collections.abc import Generator
from contextlib import contextmanager


def missing_extra_message(extra: str, error: ImportError, *, needed_by: str, installer: str) -> str:
    """Say which extra is missing, and how to install it."""
    return f"{needed_by} needs the extra `{extra}` ({error}); in a clone, `{installer} '.[{extra}]'`"


@contextmanager
def needing(extra: str) -> Generator[None]:
    """Make an `ImportError` in the block name the extra that would prevent it."""
    try:
        yield
    except ImportError as error:
        message = missing_extra_message(extra, error, needed_by="this part of sessiond", installer="pip install")
        raise ImportError(message, name=error.name) from error
