import pytest

from sessiond.state.search import ranking
from sessiond.state.search.terms import Term

COUNT = 100
# So that a position is not mistaken for a seq.
FIRST_SEQ = 1000


def ranked(matches, dated=(), **fields):
    """Positions, best first. Each of `fields` is a function from a position to that field of its turn."""

    def turn_at(position):
        turn = ranking.Turn(FIRST_SEQ + position, sitting=position // 10, speaker="user", characters=50, substance=0)
        return turn._replace(**{name: value_at(position) for name, value_at in fields.items()})

    def look_up(positions):
        return {position: turn_at(position) for position in positions if 0 <= position < COUNT}

    terms = {Term((word,)): positions for word, positions in matches.items()}
    return [seq - FIRST_SEQ for seq in ranking.rank(terms, dated, COUNT, look_up)]


def test_a_match_comes_first_and_then_the_turn_that_answers_it():
    assert ranked({"invoice": [15]})[:2] == [15, 16]


def test_a_match_counts_for_its_own_sitting_only():
    assert sorted(ranked({"invoice": [19]})) == list(range(10, 20))


def test_a_rare_word_beats_a_common_one():
    assert ranked({"rare": [15], "common": [35, 55, 75, 95]})[0] == 15


def test_two_words_beat_one_that_is_repeated():
    assert ranked({"invoice": [15, 54, 55, 56], "queue": [15, 74, 75, 76]})[0] == 15


def test_a_match_in_a_very_long_message_counts_for_less():
    assert ranked({"invoice": [15, 55]})[0] == 55
    assert ranked({"invoice": [15, 55]}, characters=lambda position: 5000 if position == 55 else 50)[0] == 15


def test_a_speakers_name_asks_for_what_they_said_and_not_for_mentions():
    order = ranked({"Ada": [55], "invoice": [15, 55]}, speaker=lambda position: "Ada" if position == 15 else "Bob")
    assert order[0] == 15


def test_a_date_favours_the_matches_of_that_day():
    assert ranked({"invoice": [15, 55]}, dated=[range(10, 20)])[0] == 15


def test_substance_orders_the_neighbours_but_never_passes_the_match():
    assert ranked({"invoice": [15]}, substance=lambda position: 100 if position == 14 else 0)[:2] == [15, 14]


def test_a_fact_has_more_substance_than_small_talk():
    assert ranking.substance("I adopted my greyhound Biscuit from Thornbury kennels on Tuesday") == 100
    assert ranking.substance("How are you?") == 0


@pytest.mark.parametrize(
    ("question", "runs"),
    [
        ("what broke on 2026-04-06?", ["y2026 m4", "y2026 m4 d6"]),
        ("the 3rd of March", ["m3", "m3 d3"]),
        ("Dec. 24, 2025", ["y2025 m12", "y2025 m12 d24"]),
        ("2026年4月的账单", ["y2026 m4"]),
        ("back in May", ["m5"]),
        ("it may mar the result", []),
    ],
)
def test_dates_are_found_as_people_write_them(question, runs):
    assert ranking.dates_in(question) == runs
