"""Pages of versions differ exactly where dictionaries of them would."""

import random
from itertools import pairwise

import pytest

from sessiond.storage.log.local.version_pages import differences, paged


@pytest.mark.parametrize("seed", range(20))
def test_each_changed_missing_and_unknown_log_is_found_once(seed):
    chance = random.Random(seed)
    names = ["".join(chance.choices("aZ_-9", k=chance.randint(1, 4))) for _ in range(200)]
    cataloged = {name: chance.choice(["", *["p1@1"] * 9]) for name in names[: chance.randrange(200)]}
    stored = {name: chance.choice(["p2@1", *["p1@1"] * 9]) for name in names[chance.randrange(50) :]}
    last_names = sorted(cataloged)[6::7]

    changed, unknown = [], []
    for page, (after, last) in zip(paged(stored.items(), last_names), pairwise(["", *last_names, "~"]), strict=True):
        lines = "\n".join(f"{name} {version}" for name, version in cataloged.items() if after < name <= last)
        more_changed, more_unknown = differences(page, lines)
        changed += more_changed
        unknown += more_unknown

    assert sorted(changed) == sorted(name for name in cataloged if stored.get(name) != cataloged[name])
    assert sorted(unknown) == sorted(stored.keys() - cataloged.keys())


def test_a_log_that_has_gained_a_second_file_has_changed():
    (page,) = paged([("a", "p1@1"), ("a", "z1@1")], [])
    assert differences(page, "a p1@1") == ({"a"}, set())
