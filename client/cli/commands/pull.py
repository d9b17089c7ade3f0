"""`sessions pull`."""

import os
from contextlib import closing
from dataclasses import asdict
from typing import Any

from ....protocol.errors import Invalid
from ...display.phrases import counted, session_label
from ...pulls.pull import Pull, PullReport
from ...pulls.remote import Broken, RemoteStore
from ...pulls.ssh import SSH_VARIABLE, Ssh, host_of, ssh_command
from ...transport.autostart import connect
from ..arguments import Options, Parser, not_blank, set_handler
from ..output import print_error, print_json, print_line, print_note
from ..progress import progress


def configure_pull(parser: Parser) -> None:
    parser.add_argument("destination", metavar="HOST", help="as for ssh, such as laptop or me@laptop")
    parser.add_argument(
        "--remote-command",
        type=not_blank,
        metavar="COMMAND",
        help="what runs `sessions` there, such as /opt/bin/sessions or 'sessions --profile work'",
    )
    parser.add_argument("--full", action="store_true", help="compare every session, not only those that changed there")
    parser.epilog = (
        f"Nothing is changed on HOST. {SSH_VARIABLE} replaces ssh, as in 'ssh -p 2222'."
        " If a session cannot be pulled, the others are, and the exit status is 1."
    )
    set_handler(parser, run_pull)


def run_pull(options: Options) -> int:
    try:
        host = host_of(options.destination)
    except Invalid as error:
        return options.usage_error(str(error))
    daemon = connect()
    report = PullReport()
    command = ssh_command(options.destination, options.remote_command, os.environ)
    with closing(Ssh(host, command, show=lambda line: print_note(f"{host}: {line}"))) as ssh:
        # No bar is drawn until ssh has asked what it needs to.
        remote = RemoteStore(host, ssh)
        try:
            with progress(f"Pulling from {host}") as advance:
                Pull(daemon, remote, host, report).run(options.full, advance)
        except Broken as error:
            report.problems.append(str(error))

    if options.json:
        print_json({"host": host, **asdict(report), "received_bytes": remote.received_bytes})
    else:
        _print_outcomes(host, report)
    for note in report.notes:
        print_note(note)
    for problem in report.problems:
        print_error(problem)
    return 1 if report.problems else 0


def _print_outcomes(host: str, report: PullReport) -> None:
    for entry in report.sessions:
        print_line(_outcome_sentence(entry))
    if len(report.sessions) > 1:
        added = sum(entry["added"] for entry in report.sessions)
        print_line(f"{counted(len(report.sessions), 'session')}, {counted(added, 'new message')}")
    if not (report.sessions or report.problems):
        print_line(f"Nothing new on {host}.")
    if report.deleted:
        print_note(f"Passed over {counted(report.deleted, 'session')} deleted here.")


def _outcome_sentence(entry: Any) -> str:
    label = session_label(entry)
    if entry["outcome"] == "created":
        return f"Pulled {label}: {counted(entry['added'], 'message')}, {entry['status']}"
    if entry["added"]:
        return f"Extended {label}: {counted(entry['added'], 'message')}, {entry['status']}"
    return f"Updated {label}"
