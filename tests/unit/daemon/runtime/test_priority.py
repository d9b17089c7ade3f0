from concurrent.futures import ThreadPoolExecutor, wait

from sessiond.daemon.runtime.priority import Priority


def test_other_work_pauses_for_urgent_work_but_not_for_ever():
    priority = Priority()
    with ThreadPoolExecutor() as threads:
        with priority.urgent():
            patient = threads.submit(list, priority.giving_way(range(3), most_seconds=60))
            assert list(priority.giving_way(range(100_000), most_seconds=0.01)) == list(range(100_000))
            assert wait([patient], timeout=0.01).not_done
        assert patient.result() == [0, 1, 2]
