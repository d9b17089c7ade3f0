"""A real script to run as an action, which a test can break and mend."""

import json

# One write for each line, so that runs side by side do not mix theirs.
_SCRIPT = """#!/bin/sh
read -r event || exit 1
printf '%s\\n' "$event" >> "$0.tried"
[ -e "$0.body" ] && . "$0.body"
printf '%s\\n' "$event" >> "$0.delivered"
"""


class Script:
    def __init__(self, folder, name="script"):
        self.path = folder / name
        self.path.write_text(_SCRIPT)
        self.path.chmod(0o700)
        # As config.toml has it.
        self.toml = json.dumps([str(self.path)])

    def does(self, shell_code):
        """Have it run this first. It has its input in `$event`."""
        draft = self.path.with_suffix(".draft")
        draft.write_text(shell_code + "\n")
        draft.replace(self.path.with_suffix(".body"))

    def goes_down(self):
        self.does("echo 'the helpdesk is down' >&2; exit 3")

    def comes_back(self):
        self.does(":")

    @property
    def tried(self):
        return self._read(".tried")

    @property
    def delivered(self):
        return self._read(".delivered")

    @property
    def moves(self):
        return [(event["from"], event["to"], event["reason"]) for event in self.delivered]

    def _read(self, suffix):
        path = self.path.with_suffix(suffix)
        whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in whole_lines]
