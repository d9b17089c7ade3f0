"""Taking the compare-and-append out of a scratch database, to show that the checks can fail."""

# The function compares the version that a writer saw with the log's, and with that of the session's row.
_COMPARISONS = (
    "logs.version = given.expected",
    "expected = (SELECT sessions.version FROM sessiond.sessions WHERE id = given.name)",
)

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
    ((definition,),) = deployment.query("SELECT pg_get_functiondef('sessiond.append'::regproc)")
    for comparison in _COMPARISONS:
        assert comparison in definition, f"`append` no longer has `{comparison}`; bring this control up to date"
        definition = definition.replace(comparison, "true")
    deployment.query(definition)
    deployment.query(_OVERWRITING)


def count_stale_appends(deployment):
    """How many appends were let through at a seq which another had been appended at."""
    query = """
        SELECT count(*) - count(DISTINCT (log, after_seq)) FROM sessiond.changes
        WHERE kind = 'written' AND after_seq IS NOT NULL
    """
    ((count,),) = deployment.query(query)
    return count
