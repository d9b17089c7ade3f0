"""The options that choose sessions by where they worked, and by what they did."""

import argparse
import os
import string
from typing import Any

from .arguments import Options, Parser, not_blank

_NAMES = ("project", "branch", "file", "commit")


def add_work_filters(parser: Parser) -> None:
    parser.add_argument(
        "--project",
        type=_project,
        metavar="FOLDER",
        help="only in this repository, with its worktrees; any folder of it, or its name",
    )
    parser.add_argument("--branch", type=not_blank, help="only sessions that were on this git branch")
    parser.add_argument(
        "--file", type=_path, metavar="PATH", help="only sessions that changed this file, or any in this folder"
    )
    parser.add_argument("--commit", type=_hash, metavar="HASH", help="only sessions that made this commit")


def work_filters(options: Options) -> dict[str, Any]:
    """Return those that were given, as a method's parameters."""
    return {name: value for name in _NAMES if (value := getattr(options, name)) is not None}


def _path(text: str) -> str:
    return os.path.abspath(os.path.expanduser(not_blank(text)))


def _project(text: str) -> str:
    is_name = os.sep not in text and text != "~" and not os.path.isdir(not_blank(text))
    return text if is_name else _path(text)


def _hash(text: str) -> str:
    if not (4 <= len(text) <= 64 and all(digit in string.hexdigits for digit in text)):
        raise argparse.ArgumentTypeError("expected 4 or more digits of a hash; `git rev-parse HEAD` gives one")
    return text
