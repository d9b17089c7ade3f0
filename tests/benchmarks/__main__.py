"""python -m benchmarks [NAME ...], from the tests' folder. With no name it runs them all."""

import sys

from . import agents, erasures, hooks, postgres, pulls, rules, selections, sizes, stalls, usage, writes

ALL = (
    *(writes.many_writers, writes.one_writer, writes.command_line, sizes.session_size, sizes.store_size),
    *(sizes.disturbances, stalls.stalls, erasures.erasing, agents.following, agents.taking_in, hooks.hooks),
    *(rules.rules, rules.forecast),
    *(postgres.postgres_writers, postgres.postgres_one_writer, postgres.postgres_two_hosts),
    *(postgres.postgres_costs, postgres.postgres_new_host),
    *(selections.key_globs, selections.bulk_changes),
    pulls.pulls,
    usage.usage,
)

for benchmark in ALL:
    if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
        benchmark()
