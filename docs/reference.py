"""Write the generated parts of the docs from the code. With --check, fail if one is out of date."""

import argparse
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from sessiond.client.cli.command_table import GROUPS
from sessiond.client.cli.main import actions_of, parser_for
from sessiond.protocol.config import Config
from sessiond.protocol.methods.declaration import Method
from sessiond.protocol.methods.registry import FEATURES, METHODS
from sessiond.protocol.settings import DECLARED, Settings

SCOPES = {"daemon": "", "lifecycle": "session", "compaction": "session, call"}


def row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"


def spelled(value: object) -> str:
    return "" if value in (None, {}, (), []) else f"`{str(value).lower() if isinstance(value, bool) else value}`"


def settings() -> Iterator[str]:
    yield from (row("Setting", "Default", "Also set on a", "Meaning"), "|---|---|---|---|")
    for one in Config(Settings(), dict.fromkeys(DECLARED, "default")).describe():
        declared = DECLARED[one["name"]]
        yield row(f"`{one['name']}`", spelled(one["value"]), SCOPES[declared.scope], declared.description)


def type_of(schema: Any) -> str:
    if "anyOf" in schema:
        return " or ".join(type_of(one) for one in schema["anyOf"] if one.get("type") != "null")
    return (
        ", ".join(f"`{value}`" for value in schema["enum"])
        if "enum" in schema
        else schema.get("type", "object" if "$ref" in schema else "any")
    )


def description_of(schema: Any) -> str:
    return schema.get("description") or " ".join(map(description_of, schema.get("anyOf", ()))).strip()


def protocol() -> Iterator[str]:
    groups: dict[str, list[Method]] = {}
    for method in (
        one for feature in FEATURES for one in METHODS.values() if one.params.__module__ == feature.__name__
    ):
        groups.setdefault(method.name.partition(".")[0], []).append(method)
    yield from (row("Of", "Methods"), "|---|---|")
    for name, group in groups.items():
        yield row(name, ", ".join(f"[{one.name.rpartition('.')[2]}](#{one.name.replace('.', '')})" for one in group))
    for method in (one for group in groups.values() for one in group):
        yield f"\n### {method.name}\n\n{inspect.getdoc(method.params)}{' Local.' * method.local}\n"
        schema = msgspec.json.schema(method.params)["$defs"][method.params.__name__]
        for name, one in schema["properties"].items():
            default = spelled(one.get("default"))
            need = "" if name in schema["required"] else f", default {default}" if default else ", optional"
            yield f"- `{name}` ({type_of(one)}{need}): {description_of(one)}"
        yield f"- Returns {method.result}."


def commands() -> Iterator[str]:
    for task, group in GROUPS.items():
        yield f"\n## {task}"
        for parser in (parser_for(name, action) for name in group for action in actions_of(name)):
            yield f"\n### {parser.prog}\n\n{parser.description}{f' {parser.epilog}' if parser.epilog else ''}\n"
            # argparse's own layout changes between Python versions. The first is --help, and the last --profile.
            for action in parser._actions[1:-1]:  # pyright: ignore[reportPrivateUsage]
                yield f"- `{usage(action)}`: {action.help}"


def usage(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else "" if action.nargs == 0 else str(action.metavar)
    if action.option_strings:
        return f"{', '.join(action.option_strings)} {value}".strip()
    return {"?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}.get(str(action.nargs), value)


def main() -> None:
    for part in (settings, protocol, commands):
        path = Path(__file__).with_name(f"{part.__name__}.md")
        old = path.read_text()
        written = re.split(r"(?<=<!-- `make docs` writes the rest of this page. -->)", old)[0]
        new = f"{written}\n\n" + "\n".join(part()).strip() + "\n"
        if new != old and "--check" in sys.argv:
            sys.exit(f"{path} is out of date; run `make docs`")
        path.write_text(new)


if __name__ == "__main__":
    main()
