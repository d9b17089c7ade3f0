from dataclasses import replace

from sessiond.protocol.rules import Policy
from sessiond.protocol.settings import Settings
from sessiond.state import retention

NOW = 1000


def candidate(name, age, in_trash=False, spared_for=None):
    return retention.Candidate(NOW - age, name, None, 100, in_trash, spared_for)


def planned(candidates, **settings):
    """The plan's lists that are not empty, with ids for the candidates."""
    total_bytes = sum(candidate.bytes for candidate in candidates)
    plan = retention.plan(candidates, total_bytes, replace(Settings(), **settings), NOW)
    return {
        action: [(candidate.id, reason) for candidate, reason in decisions]
        for action, decisions in plan._asdict().items()
        if decisions
    }


def test_by_default_nothing_is_taken():
    assert not retention.is_enabled(Policy())
    assert planned([candidate("old", 900), candidate("deleted", 900, in_trash=True)]) == {}


def test_the_archive_and_the_trash_each_have_their_own_age_limit():
    candidates = [
        candidate("due", 50),
        candidate("young", 49),
        candidate("due in trash", 10, in_trash=True),
        candidate("young in trash", 9, in_trash=True),
    ]
    assert planned(candidates, delete_after=50, empty_trash_after=10) == {
        "trashed": [("due", "delete_after")],
        "erased": [("due in trash", "empty_trash_after")],
    }


def test_the_budget_erases_the_trash_and_then_the_oldest_until_it_is_met():
    candidates = [candidate("newer", 20), candidate("older", 30), candidate("deleted", 1, in_trash=True)]
    assert planned(candidates, disk_budget=100) == {"erased": [("deleted", "disk_budget"), ("older", "disk_budget")]}


def test_what_expires_from_the_trash_counts_towards_the_budget():
    candidates = [candidate("archived", 30), candidate("deleted", 20, in_trash=True)]
    assert planned(candidates, disk_budget=100, empty_trash_after=10) == {"erased": [("deleted", "empty_trash_after")]}


def test_a_spared_session_frees_nothing_and_is_listed_only_if_it_would_have_gone():
    candidates = [
        candidate("oldest", 30, spared_for="it is pinned"),
        candidate("older", 20),
        candidate("newest", 10, spared_for="it is pinned"),
    ]
    assert planned(candidates, disk_budget=200) == {
        "erased": [("older", "disk_budget")],
        "spared": [("oldest", "it is pinned")],
    }
