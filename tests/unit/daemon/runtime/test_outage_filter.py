import logging

from sessiond.daemon.runtime.outage_filter import OutageFilter
from sessiond.storage.log.store import StoreUnreachable


def test_an_outage_is_logged_once_a_minute_in_each_format_and_other_errors_always(clock):
    outage_filter = OutageFilter()

    def passes(message, error):
        return outage_filter.filter(logging.makeLogRecord({"msg": message, "args": (error,)}))

    assert passes("append failed: %s", StoreUnreachable("refused"))
    assert not passes("append failed: %s", StoreUnreachable("starting up"))
    assert passes("cannot read the store: %s", StoreUnreachable("refused"))
    assert passes("append failed: %s", OSError("no space"))
    clock.tick(61)
    assert passes("append failed: %s", StoreUnreachable("refused"))
