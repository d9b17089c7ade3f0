from sessiond.state.sessions.titles import shorten


def test_a_cut_splits_no_word_and_no_emoji():
    assert shorten("alpha beta gamma delta", 14) == "alpha beta…"
    family = "👩\u200d👩\u200d👧"
    assert all(shorten(family * 9, width)[:-1].replace(family, "") == "" for width in range(6, 30))
