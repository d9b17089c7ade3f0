"""The hook: `python -m sessiond.client.hooks AGENT [NAME=VALUE ...]`, with the agent's event on standard input.

Whatever happens, it exits with 0, in time, and prints a whole answer or nothing. So the alarm is set before anything
else is imported.
"""

import os
import signal
import sys

# An agent is promised 2 seconds. The rest is for its shell and for Python's own start.
_GIVE_UP_SECONDS = 1.7


def main() -> None:
    signal.signal(signal.SIGALRM, lambda _number, _frame: os._exit(0))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, _GIVE_UP_SECONDS)
    try:
        from .answer import answer

        agent, *assignments = sys.argv[1:]
        for assignment in assignments:
            name, _, value = assignment.partition("=")
            os.environ[name] = value
        # It is smaller than a pipe's buffer, so the alarm cannot come in the middle of it.
        os.write(1, answer(agent))
    except Exception as error:
        # The command in an agent's settings discards this. It is for whoever runs the hook by hand.
        if os.isatty(2):
            print(f"sessiond hook: {error!r}", file=sys.stderr)
    finally:
        # No thread or buffer may hold the agent up.
        os._exit(0)


if __name__ == "__main__":
    main()
