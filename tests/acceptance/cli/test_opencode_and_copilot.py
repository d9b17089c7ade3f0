"""opencode and Copilot CLI through the commands. tests/agents has the real agents."""

import os
from contextlib import closing

from sessiond.client.display.phrases import short_ids
from support import copilot
from support.opencode import MAIN, OTHER, OpencodeDatabase, turn
from support.transcripts import ONE, put


def test_opencodes_sessions_are_listed_and_named_by_short_ids(scratch):
    database = OpencodeDatabase(scratch.home / ".local/share/opencode/opencode.db")
    with closing(database.connection):
        database.begin(MAIN, *turn(1, "Fix the cart", "Fixed"))
        database.begin(OTHER, *turn(1, "Fix the cart", "Fixed"), second=10, title="Shop (fork #1)")
    scratch.start()
    assert "opencode.db: 2 sessions" in scratch.out("follow", "opencode")
    titles = [line.split("\t")[-1] for line in scratch.out("list", "--agent", "opencode").splitlines()]
    assert sorted(titles) == ["Shop", "Shop (fork #1)"]
    assert short_ids([MAIN, OTHER]) == {MAIN: "ses_d4ffdcfd3", OTHER: "ses_d4ffdcfd2"}
    assert scratch.out("resume", "ses_d4ffdcfd3", "--print").strip() == f"cd /work/shop && opencode -s {MAIN}"
    scratch.out("delete", "ses_d4ffdcfd2", "--yes")
    assert [entry["id"] for entry in scratch.json("list", "--json")] == [MAIN]


def test_copilot_cli_goes_by_its_programs_name_too_and_that_program_is_started(scratch):
    put(copilot.path_of(scratch.home), [copilot.start(cwd=str(scratch.home)), copilot.prompt(1, "Fix the cart")])
    scratch.start()
    assert "Following Copilot CLI" in scratch.out("follow", "copilot")
    assert [entry["id"] for entry in scratch.json("list", "--agent", "copilot-cli", "--json")] == [ONE]
    program = put(scratch.home / "bin/copilot", '#!/bin/sh\necho "started with $*"\n')
    program.chmod(0o700)
    scratch.env["PATH"] = os.pathsep.join([str(program.parent), scratch.env["PATH"]])
    assert scratch.out("resume", ONE).strip() == f"started with --resume={ONE}"
