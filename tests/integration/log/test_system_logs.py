import pytest

from sessiond.daemon.admin.doctor import Doctor
from support.damage import stored_logs
from support.everything import fill


@pytest.mark.parametrize("log", ["memory", "settings", "threads"])
def test_a_start_after_a_crash_repairs_a_torn_system_log_before_it_is_used(app, log):
    fill(app)
    app.stop()
    system_logs = stored_logs(app.home, app.kind, "system")
    system_logs.write(log, system_logs.read(log) + b'{"seq":')
    (app.home / "cache/sealed").unlink(missing_ok=True)

    app.start()
    app.until(app.parts.system_logs.problems)

    assert f"the {log} log was damaged" in app.parts.system_logs.problems()[0]
    assert Doctor(app.parts.locations, repair=False, wait=False).run(lambda *_: None)["findings"] == []
