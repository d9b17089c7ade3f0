"""Conversations to measure with."""

import random
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

from support.talk import assistant, calling, result, user


@cache
def _library():
    paths = sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py"))
    files = {str(path): path.read_text() for path in paths if path.stat().st_size > 9000}
    return files, " ".join(" ".join(topics.values()).split())


def work(count, seed):
    """A coding session of about 180 tokens a message, made of Python's own source."""
    chance, (files, prose) = random.Random(seed), _library()

    def some(text, length):
        start = chance.randrange(len(text) - length)
        return text[start : start + length]

    messages = []
    while len(messages) < count:
        messages.append(user(some(prose, 300)))
        for name in ("read", "read", "edit", "read"):
            path = chance.choice(list(files))
            messages += [
                calling("c", name=name, path=path, text=some(files[path], 200)),
                result("c", some(files[path], 1400)),
            ]
        messages.append(assistant(some(prose, 600)))
    return messages
