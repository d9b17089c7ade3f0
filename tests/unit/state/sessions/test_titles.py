from sessiond.state.sessions.titles import headline, shorten


def test_a_headline_is_one_line_of_prose():
    assert headline("## Fix **this**\n```py\nx = 1\n```\n\x1b[31mplease\x1b[0m", 80) == "Fix this please"
    assert headline("The queue fixed the slow job. " + "More words follow " * 9, 80) == "The queue fixed the slow job."


def test_a_cut_splits_no_word_and_no_emoji():
    assert shorten("alpha beta gamma delta", 14) == "alpha beta…"
    family = "👩\u200d👩\u200d👧"
    assert all(shorten(family * 9, width)[:-1].replace(family, "") == "" for width in range(6, 30))
