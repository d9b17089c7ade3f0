"""Taking the compare-and-append out of a scratch database, to show that the checks can fail."""

import re

_COMPARISON = re.compile(r"AND (\w+\.)?version = [^\n]*?expected\w*'?")
_DEFINITIONS = "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'sessiond'::regnamespace"

# The primary key of `pieces` would refuse most stale writes too. With this, the last writer wins.
_OVERWRITING = """
    CREATE FUNCTION sessiond.overwrite() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        DELETE FROM sessiond.pieces WHERE log = NEW.log AND first_seq >= NEW.first_seq;
        RETURN NEW;
    END $$;
    CREATE TRIGGER overwrite BEFORE INSERT ON sessiond.pieces FOR EACH ROW EXECUTE FUNCTION sessiond.overwrite();
"""


def take_out_compare_and_append(deployment):
    comparing = [definition for (definition,) in deployment.query(_DEFINITIONS) if _COMPARISON.search(definition)]
    assert comparing, "no function compares a log's version as `_COMPARISON` has it; bring that up to date"
    for definition in comparing:
        deployment.query(_COMPARISON.sub("", definition))
    deployment.query(_OVERWRITING)


def count_stale_appends(deployment):
    """How many appends were let through at a seq which another had been appended at."""
    query = """
        SELECT count(*) - count(DISTINCT (log, after_seq)) FROM sessiond.changes
        WHERE kind = 'written' AND after_seq IS NOT NULL
    """
    ((count,),) = deployment.query(query)
    return count
