"""What is said when an optional part is used without its extra."""

from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Generator[None]:
    try:
        yield
    except ImportError as error:
        how = f"in a clone, `pip install '.[{extra}]'`"
        raise ImportError(f"this needs sessiond's extra `{extra}` ({error}); {how}", name=error.name) from error
