import re

import pytest
from compatibility import protocol

from sessiond.client.transport.versions import is_older
from sessiond.protocol import VERSION
from support.project import ROOT

RELEASED = protocol.released()


@pytest.mark.parametrize(
    ("version", "other", "older"),
    [("0.2.0", "0.10.0", True), ("0.9.9", "1.0.0", True), ("0.2.0", "0.2.1.dev3", True), ("0.2.0+a1", "0.2.0", False)],
)
def test_versions_are_compared_by_their_numbers(version, other, older):
    assert is_older(version, than=other) is older
    assert not is_older(other, than=version)


def test_the_changelog_begins_with_this_version_and_each_release_has_its_protocol_recorded():
    headings = re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())
    assert headings[0] == (VERSION if VERSION in RELEASED else f"{VERSION} (unreleased)")
    assert set(headings[1:]) <= RELEASED.keys() - {VERSION}
    assert not any(is_older(VERSION, than=release) for release in RELEASED)


def test_the_protocol_does_not_change_under_a_version_that_was_released():
    assert protocol.present() == RELEASED.get(VERSION, protocol.present()), "raise VERSION"


@pytest.mark.parametrize("release", RELEASED)
def test_every_request_of_a_release_is_still_known(release):
    present = protocol.present()
    for method, parameters in RELEASED[release].items():
        assert {name.rstrip("?") for name in parameters} <= {name.rstrip("?") for name in present[method]}, method
        assert {name for name in present[method] if not name.endswith("?")} <= set(parameters), method
