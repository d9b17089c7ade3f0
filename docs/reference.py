"""Write the generated docs and TypeScript types from the code. With --check, fail if one is out of date."""

import argparse
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from typescript_types import methods_module

from sessiond.client.cli.command_table import COMMANDS_BY_TASK, Group
from sessiond.client.cli.main import make_parser
from sessiond.protocol.methods.declaration import Method
from sessiond.protocol.methods.registry import FEATURES, METHODS
from sessiond.protocol.settings import DECLARED, Settings

MARKER = "<!-- `make docs` writes the rest of this page. -->"
SCOPES = {
    "daemon": "",
    "retention": "rule",
    "action": "rule",
    "lifecycle": "rule, session",
    "compaction": "rule, session, call",
}


def table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def format_default(value: object) -> str:
    """Format a default value as code. An empty one gives no text."""
    if value in (None, {}, (), []):
        return ""
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return f"`{value}`"


def settings_page() -> Iterator[str]:
    yield table_row("Setting", "Default", "Also set on a", "Meaning")
    yield "|---|---|---|---|"
    defaults = Settings()
    for name, declared in DECLARED.items():
        default = format_default(declared.serialize(getattr(defaults, name)))
        yield table_row(f"`{name}`", default, SCOPES[declared.scope], declared.description)


def protocol_page() -> Iterator[str]:
    groups = methods_by_prefix()
    yield table_row("Of", "Methods")
    yield "|---|---|"
    for prefix, methods in groups.items():
        yield table_row(prefix, ", ".join(method_link(method) for method in methods))
    for methods in groups.values():
        for method in methods:
            yield from method_section(method)


def methods_by_prefix() -> dict[str, list[Method]]:
    """Group the methods by what precedes the dot in their names, in the order of `FEATURES`."""
    groups: dict[str, list[Method]] = {}
    for feature in FEATURES:
        for method in METHODS.values():
            if method.params.__module__ == feature.__name__:
                prefix, _, _ = method.name.partition(".")
                groups.setdefault(prefix, []).append(method)
    return groups


def method_link(method: Method) -> str:
    _, _, verb = method.name.rpartition(".")
    anchor = method.name.replace(".", "")
    return f"[{verb}](#{anchor})"


def method_section(method: Method) -> Iterator[str]:
    local = " Local." if method.local else ""
    yield f"\n### {method.name}\n\n{inspect.getdoc(method.params)}{local}\n"
    schema = msgspec.json.schema(method.params)["$defs"][method.params.__name__]
    for name, parameter in schema["properties"].items():
        traits = [type_of(parameter)]
        traits += limits_of(parameter)
        if name not in schema["required"]:
            default = format_default(parameter.get("default"))
            traits.append(f"default {default}" if default else "optional")
        yield f"- `{name}` ({', '.join(traits)}): {description_of(parameter)}"
    yield f"- Returns {method.result}."


def type_of(schema: Any) -> str:
    """Name the type of a JSON Schema, leaving out null."""
    if "anyOf" in schema:
        return " or ".join(type_of(option) for option in schema["anyOf"] if option.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "$ref" in schema:
        return "object"
    return schema.get("type", "any")


def limits_of(schema: Any) -> list[str]:
    """Give a JSON Schema's limit on length, or else those of its options."""
    units = {"maxLength": "characters", "maxItems": "items", "maxProperties": "fields"}
    limits = [f"up to {schema[keyword]:,} {unit}" for keyword, unit in units.items() if keyword in schema]
    return limits + [limit for option in schema.get("anyOf", ()) for limit in limits_of(option)]


def description_of(schema: Any) -> str:
    """Give a JSON Schema's description, or else those of its options."""
    if schema.get("description"):
        return schema["description"]
    return " ".join(description_of(option) for option in schema.get("anyOf", ())).strip()


def commands_page() -> Iterator[str]:
    for heading, table in COMMANDS_BY_TASK.items():
        yield f"\n## {heading}"
        for name, command in table.items():
            if isinstance(command, Group):
                for action_name, action in command.actions.items():
                    yield from command_section(make_parser(f"{name} {action_name}", action))
            else:
                yield from command_section(make_parser(name, command))


def command_section(parser: argparse.ArgumentParser) -> Iterator[str]:
    epilog = f" {parser.epilog}" if parser.epilog else ""
    yield f"\n### {parser.prog}\n\n{parser.description}{epilog}\n"
    # argparse's own layout changes between Python versions.
    _help, *arguments, _profile, _timeout = parser._actions  # pyright: ignore[reportPrivateUsage]
    for argument in arguments:
        yield f"- `{usage_of(argument)}`: {argument.help}"


def usage_of(argument: argparse.Action) -> str:
    """Show how an argument is written, such as `-n, --last N` or `[TEXT ...]`."""
    if argument.choices:
        value = "|".join(argument.choices)
    elif argument.nargs == 0:
        value = ""
    else:
        value = str(argument.metavar)
    if argument.option_strings:
        return f"{', '.join(argument.option_strings)} {value}".strip()
    by_nargs = {"?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}
    return by_nargs.get(str(argument.nargs), value)


def write(path: Path, text: str) -> None:
    if path.exists() and path.read_text() == text:
        return
    if "--check" in sys.argv:
        sys.exit(f"{path} is out of date; run `make docs`")
    path.write_text(text)


def main() -> None:
    docs = Path(__file__).resolve().parent
    pages = {"settings.md": settings_page, "protocol.md": protocol_page, "commands.md": commands_page}
    for name, generate in pages.items():
        introduction, marker, _ = (docs / name).read_text().partition(MARKER)
        generated = "\n".join(generate()).strip()
        write(docs / name, f"{introduction}{marker}\n\n{generated}\n")
    write(docs.parent / "client/typescript/methods.ts", methods_module())


if __name__ == "__main__":
    main()
