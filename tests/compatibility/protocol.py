"""The methods and parameters of each release. Running this module records those of the present version."""

import json
from pathlib import Path

import msgspec

from sessiond.protocol import VERSION
from sessiond.protocol.methods.registry import METHODS

FOLDER = Path(__file__).with_name("protocols")


def present():
    """Each method's parameters. One that may be left out ends in a question mark."""
    return {
        name: sorted(field.encode_name + "?" * (not field.required) for field in msgspec.structs.fields(method.params))
        for name, method in sorted(METHODS.items())
    }


def released():
    return {path.stem: json.loads(path.read_bytes()) for path in FOLDER.glob("*.json")}


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(parameters)}" for name, parameters in present().items()]
    (FOLDER / f"{VERSION}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
