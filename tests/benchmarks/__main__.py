"""python -m benchmarks [NAME ...], from the tests' folder. With no name it runs them all."""

import sys

from . import agents, erasures, hooks, rules, selections, sizes, stalls, writes

ALL = (
    *(writes.many_writers, writes.one_writer, writes.command_line, sizes.session_size, sizes.store_size),
    *(sizes.disturbances, stalls.stalls, erasures.erasing, agents.following, agents.taking_in, hooks.hooks),
    *(rules.rules, rules.forecast),
    *(selections.key_globs, selections.bulk_changes),
)

for benchmark in ALL:
    if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
        benchmark()
