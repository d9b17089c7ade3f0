import argparse
import os

from sessiond.client.cli.commands.admin import status
from sessiond.daemon.runtime import run_record


def unclean_stop(app):
    return app.call("daemon.status")["unclean_stop"]


def die(app):
    app.parts.run_record.note_clean_stop = lambda: None
    app.stop()


def test_a_stop_with_the_catalog_out_of_date_is_clean(app):
    assert unclean_stop(app) is None
    app.parts.are_caches_current = lambda: False
    app.restart()
    assert unclean_stop(app) is None


def test_a_death_is_dated_by_the_last_sign_of_life(clock, app, monkeypatch):
    monkeypatch.setattr(run_record, "_RENEW_SECONDS", 0.01)
    app.restart()
    marker = app.home / "running"
    started = os.stat(marker).st_mtime
    clock.tick(120)
    app.until(lambda: os.stat(marker).st_mtime > started)
    die(app)
    clock.tick(3600)
    app.start()
    death = unclean_stop(app)
    assert (death["last_alive_at"][:19], death["found_at"][:19]) == ("2026-04-06T08:02:00", "2026-04-06T09:02:00")
    assert app.call("daemon.status")["problems"] == []


def test_a_death_fails_the_check_for_an_hour(clock, app, monkeypatch):
    die(app)
    app.start()
    monkeypatch.setattr(status, "status_without_starting", lambda _: app.call("daemon.status"))
    options = argparse.Namespace(check=True, json=False)
    clock.tick(3599)
    assert status.run_status(options) == 1
    clock.tick(1)
    assert status.run_status(options) == 0
    assert unclean_stop(app)
