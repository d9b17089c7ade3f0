"""A short hash of a line, by which what was derived from a log can tell whether that is still the same log."""

import hashlib

from ...protocol.jsontext import Object, dumps


def fingerprint_of(line: Object | None) -> str:
    return hashlib.blake2b(dumps(line), digest_size=8).hexdigest()
