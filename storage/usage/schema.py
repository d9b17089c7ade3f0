"""The tables of the usage index, and the rule by which a request that several logs have counts once."""

# The columns of `TokenCounts`.
COUNTS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
# The `origin` of a line that is the same request as any other with its digest.
ANY_ORIGIN = 0

_COUNT_COLUMNS = ", ".join(f"{name} INTEGER" for name in COUNTS)

_TABLES = f"""
    CREATE TABLE logs (
        id INTEGER PRIMARY KEY, name TEXT UNIQUE, parent TEXT, relation TEXT, began INTEGER,
        agent TEXT, host TEXT, project TEXT
    );
    CREATE INDEX logs_by_parent ON logs (parent) WHERE parent IS NOT NULL;

    -- Each request that a line tells of, copies included.
    CREATE TABLE requests (
        log INTEGER, seq INTEGER, part INTEGER, at INTEGER, quarter INTEGER, model TEXT, prompt INTEGER,
        {_COUNT_COLUMNS}, digest INTEGER, origin INTEGER, is_inherited INTEGER, is_counted INTEGER,
        PRIMARY KEY (log, seq, part)
    ) WITHOUT ROWID;
    CREATE INDEX requests_by_digest ON requests (digest, origin);

    -- The requests that count, added up by triggers. The bounds of their prompts and seqs only widen.
    CREATE TABLE subtotals (
        quarter INTEGER, log INTEGER, model TEXT,
        least_prompt INTEGER, most_prompt INTEGER, first_seq INTEGER, last_seq INTEGER,
        {_COUNT_COLUMNS}, requests INTEGER,
        PRIMARY KEY (quarter, log, model)
    ) WITHOUT ROWID;
"""

_ADD_NEW = f"""
    INSERT INTO subtotals VALUES (
        new.quarter, new.log, new.model, new.prompt, new.prompt, new.seq, new.seq,
        {", ".join(f"new.{name}" for name in COUNTS)}, 1
    ) ON CONFLICT (quarter, log, model) DO UPDATE SET
        least_prompt = min(least_prompt, new.prompt), most_prompt = max(most_prompt, new.prompt),
        first_seq = min(first_seq, new.seq), last_seq = max(last_seq, new.seq),
        {", ".join(f"{name} = {name} + new.{name}" for name in COUNTS)}, requests = requests + 1;
"""
_SUBTOTAL_OF_OLD = "quarter = old.quarter AND log = old.log AND model = old.model"
_SUBTRACT_OLD = f"""
    UPDATE subtotals SET {", ".join(f"{name} = {name} - old.{name}" for name in COUNTS)}, requests = requests - 1
    WHERE {_SUBTOTAL_OF_OLD};
    DELETE FROM subtotals WHERE {_SUBTOTAL_OF_OLD} AND requests = 0;
"""
_TRIGGERS = f"""
    CREATE TRIGGER counted AFTER UPDATE ON requests WHEN new.is_counted > old.is_counted BEGIN {_ADD_NEW} END;
    CREATE TRIGGER uncounted AFTER UPDATE ON requests WHEN new.is_counted < old.is_counted BEGIN {_SUBTRACT_OLD} END;
    CREATE TRIGGER removed AFTER DELETE ON requests WHEN old.is_counted BEGIN {_SUBTRACT_OLD} END;
"""

# The lines that may count: a session's own, and those that a fork has from a parent which is not in the store.
_CANDIDATES = """
    CREATE VIEW candidates AS
    SELECT log, seq, part, digest, origin, is_inherited, began, name FROM requests CROSS JOIN logs ON logs.id = log
    WHERE NOT is_inherited OR NOT EXISTS (SELECT 1 FROM logs AS above WHERE above.name = logs.parent)
"""

SCHEMA = _TABLES + _TRIGGERS + _CANDIDATES

# Of the candidates for one request, an original goes before a marked copy, and then the older log before the younger.
# Two originals in one log are two requests.
_GOES_FIRST = """
    rival.digest = this.digest
    AND (rival.is_inherited, rival.began, rival.name, rival.seq) < (this.is_inherited, this.began, this.name, this.seq)
    AND (rival.log != this.log OR this.is_inherited)
"""
# Whether a row of `requests` counts. It depends only on which logs there are, and not on the order in which they came.
SHOULD_COUNT = f"""
    EXISTS (
        SELECT 1 FROM candidates AS this
        WHERE (this.log, this.seq, this.part) = (requests.log, requests.seq, requests.part)
        AND NOT CASE this.origin
            WHEN {ANY_ORIGIN} THEN EXISTS (SELECT 1 FROM candidates AS rival WHERE {_GOES_FIRST})
            ELSE EXISTS (SELECT 1 FROM candidates AS rival WHERE rival.origin = this.origin AND {_GOES_FIRST})
        END
    )
"""
