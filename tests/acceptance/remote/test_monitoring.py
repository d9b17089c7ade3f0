"""The probes and the metrics."""

from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families

from support.dashboard import Dashboard
from support.scratch import eventually
from support.talk import user


def probes(web):
    """A probe has no token, and comes by a name that the server does not know."""
    return [web.anonymous.get(path, headers={"Host": "pod.invalid"}).status_code for path in ("/livez", "/readyz")]


def scrape(web):
    """Each sample's value, by its name and the values of its labels in the order of their names."""
    families = text_string_to_metric_families(web.page("/metrics"))
    samples = [sample for family in families for sample in family.samples]
    return {(one.name, *(value for _, value in sorted(one.labels.items()))): one.value for one in samples}


def test_it_is_live_but_not_ready_while_its_daemon_is_hung_or_gone(web, daemon):
    assert probes(web) == [200, 200]
    with daemon.frozen():
        assert probes(web) == [200, 503]
    daemon.kill()
    assert probes(web) == [200, 503]
    assert scrape(web) == {("sessiond_up",): 0}
    daemon.start()
    assert probes(web) == [200, 200]


def test_the_metrics_count_what_has_happened(scratch):
    scratch.store.mkdir(0o700)
    (scratch.store / "config.toml").write_text('on_archive = ["false"]')
    scratch.start()
    for key in ("private-a", "private-b", "private-c"):
        scratch.call("session.append", session=key, messages=[user(type="state")])
    for key in ("private-a", "private-b"):
        scratch.call("session.archive", session=key)
    scratch.exchange(b'{"id": 1, "method": "private"}\n{"id": 2, "method": "session.get", "params": {"session": "x"}}')
    with closing(Dashboard(scratch, "--no-browser")) as web:
        found = eventually(lambda: (found := scrape(web)).get(("sessiond_problems",)) and found)
        assert "private" not in web.page("/metrics")
        assert web.anonymous.get("/metrics").json()["error"]["kind"] == "unauthorized"
    expected = {
        ("sessiond_up",): 1,
        ("sessiond_sessions", "active"): 1,
        ("sessiond_sessions", "idle"): 0,
        ("sessiond_sessions", "archived"): 2,
        ("sessiond_actions_owed",): 2,
        ("sessiond_transitions_total", "new", "active"): 3,
        ("sessiond_transitions_total", "active", "archived"): 2,
        ("sessiond_request_duration_seconds_count", "session.append"): 3,
        ("sessiond_request_duration_seconds_bucket", "+Inf", "session.append"): 3,
        ("sessiond_request_errors_total", "not_found", "session.get"): 1,
        ("sessiond_request_errors_total", "invalid", "unknown"): 1,
    }
    assert {name: found.get(name) for name in expected} == expected
    assert found["sessiond_request_duration_seconds_sum", "session.append"] > 0
