"""The TypeScript types of the socket's methods, written from their declarations."""

import inspect
import json
import textwrap
from collections.abc import Iterator

from msgspec import inspect as types

from sessiond.protocol.methods.registry import METHODS

_HEADER = "// `make docs` writes this file from protocol/methods and protocol/results.\n"
_SIMPLE = {
    types.AnyType: "unknown",
    types.NoneType: "null",
    types.BoolType: "boolean",
    types.IntType: "number",
    types.FloatType: "number",
    types.StrType: "string",
}
_ObjectType = types.StructType | types.TypedDictType


def methods_module() -> str:
    """The text of client/typescript/methods.ts. It lacks the methods that need a connection of their own."""
    interfaces = _Interfaces()
    rows: list[str] = []
    for name, method in sorted(METHODS.items()):
        if not method.own_connection:
            params = interfaces.spelling(types.type_info(method.params))
            result = interfaces.spelling(types.type_info(method.returns))
            rows += _comment(inspect.getdoc(method.params), indent="  ")
            rows.append(f'  "{name}": {{ params: {params}; result: {result} }};')
    table = "\n".join(["/** Every method, by its name on the wire. */", "export interface Methods {", *rows, "}\n"])
    return "\n".join([_HEADER, table, *interfaces.declarations()])


class _Interfaces:
    """The object types that have been met so far, each with its declaration."""

    def __init__(self) -> None:
        self._classes: dict[str, type] = {}
        self._declarations: dict[str, str] = {}

    def declarations(self) -> list[str]:
        return [text for _, text in sorted(self._declarations.items())]

    def spelling(self, info: types.Type) -> str:
        match info:
            case types.Metadata():
                return self.spelling(info.type)
            case types.UnionType():
                return " | ".join(dict.fromkeys(map(self.spelling, info.types)))
            case types.LiteralType():
                return " | ".join(map(json.dumps, info.values))
            case types.ListType() | types.VarTupleType():
                item = self.spelling(info.item_type)
                return f"({item})[]" if " | " in item else f"{item}[]"
            case types.TupleType():
                return f"[{', '.join(map(self.spelling, info.item_types))}]"
            case types.DictType():
                return f"Record<string, {self.spelling(info.value_type)}>"
            case types.StructType() | types.TypedDictType():
                return self._name_of(info)
            case _:
                return _SIMPLE[type(info)]

    def _name_of(self, info: _ObjectType) -> str:
        name = info.cls.__name__
        if isinstance(info, types.StructType):
            name += "Params"
        elif name == "Record":
            # TypeScript has a `Record` of its own.
            name = "SessionRecord"
        if name not in self._classes:
            self._classes[name] = info.cls
            self._declarations[name] = "\n".join(self._declaration(name, info))
        if self._classes[name] is not info.cls:
            raise ValueError(f"{info.cls} and {self._classes[name]} would both be {name} in TypeScript; rename one")
        return name

    def _declaration(self, name: str, info: _ObjectType) -> Iterator[str]:
        yield from _comment(inspect.getdoc(info.cls))
        if not info.fields:
            yield f"export type {name} = Record<string, never>;\n"
            return
        yield f"export interface {name} {{"
        for field in info.fields:
            yield from _comment(_description_of(field.type), indent="  ")
            yield f"  {field.encode_name}{'' if field.required else '?'}: {self.spelling(field.type)};"
        yield "}\n"


def _description_of(info: types.Type) -> str | None:
    if isinstance(info, types.UnionType):
        return next(filter(None, map(_description_of, info.types)), None)
    if isinstance(info, types.Metadata):
        return (info.extra_json_schema or {}).get("description") or _description_of(info.type)
    return None


def _comment(text: str | None, indent: str = "") -> list[str]:
    lines = textwrap.wrap(" ".join((text or "").replace("*/", "*\\/").split()), width=110)
    if len(lines) <= 1:
        return [f"{indent}/** {line} */" for line in lines]
    return [f"{indent}/**", *(f"{indent} * {line}" for line in lines), f"{indent} */"]
