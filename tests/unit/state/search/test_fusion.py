from sessiond.state.search.fusion import best_first, fuse


def test_words_decide_between_texts_that_are_about_as_near():
    scores = fuse({"both": 4, "words": 8}, {"both": 0.5, "near": 0.52, "nearest": 0.9, "unrelated": 0.2})
    assert sorted(scores, key=scores.get, reverse=True) == ["nearest", "both", "near", "words"]


def test_a_prompt_comes_before_a_reply_that_is_as_near():
    scores = fuse({}, {"reply": 0.5, "prompt": 0.5, "unrelated prompt": 0.2}, {"prompt", "unrelated prompt"})
    assert sorted(scores, key=scores.get, reverse=True) == ["prompt", "reply"]


def test_a_session_gains_by_its_other_hits_but_leaves_room():
    scores = {("once", 1): 1.0, ("often", 1): 0.7, ("often", 2): 0.8, ("often", 3): 0.6, ("weak", 1): 0.55}
    assert best_first(scores) == [("often", 2), ("once", 1), ("weak", 1), ("often", 1), ("often", 3)]
