from sessiond.state.context.truncation import clip_message, clip_text, fit
from sessiond.state.tokens.counter import TokenCounter
from support.history import WORDS, seqs, words
from support.talk import calling, result, user

CHARACTERS = TokenCounter(len)


def test_text_that_fits_exactly_is_left_alone():
    assert clip_text(CHARACTERS, "x" * 100, 100, seq=7) == "x" * 100


def test_a_cut_keeps_twice_as_much_head_as_tail_and_names_the_seq():
    clipped = clip_text(CHARACTERS, "h" * 500 + "t" * 500, 100, seq=7)
    assert clipped == "h" * 34 + "\n[… 949 characters cut; the whole is at seq 7 …]\n" + "t" * 17


def test_text_that_is_shorter_than_the_mark_of_a_cut_is_left_alone():
    assert clip_text(CHARACTERS, "twenty characters...", 5, seq=7) == "twenty characters..."


def test_a_message_that_fits_exactly_is_not_marked():
    message = user(words(20), seq=3)
    assert clip_message(WORDS, message, 24) is message


def test_a_clipped_message_is_marked_and_names_the_parts_that_it_lost():
    parts = [{"type": "text", "text": "Look."}, {"type": "image"}, {"type": "reasoning", "text": "Hm."}]
    clipped = clip_message(WORDS, user(parts, seq=3, _sd={"own": 1}), 50)
    assert clipped == user("Look.\n[image left out; it is at seq 3]", seq=3, _sd={"own": 1, "clipped": True})


def test_a_clipped_call_keeps_the_shape_of_its_arguments():
    message = calling("a", path="a.py", lines=[words(500), 7]) | {"seq": 3}
    clipped = clip_message(WORDS, message, 100)
    arguments = clipped["tool_calls"][0]["arguments"]
    assert (arguments["path"], arguments["lines"][1]) == ("a.py", 7)
    assert "characters cut; the whole is at seq 3" in arguments["lines"][0]
    assert WORDS.message(clipped) <= 100
    assert message["tool_calls"][0]["arguments"]["lines"][0] == words(500)


def test_small_messages_of_an_exchange_stay_whole_and_large_ones_share_the_rest():
    call = calling("a", "b", "c") | {"seq": 1}
    small, large, larger = result("a", "ok", seq=2), result("b", words(300), seq=3), result("c", words(900), seq=4)
    budget = WORDS.messages([call, small]) + 2 * 100
    expected = [call, small, clip_message(WORDS, large, 100), clip_message(WORDS, larger, 100)]
    assert fit(WORDS, [call, small, large, larger], budget) == expected


def test_calls_too_many_to_pair_become_one_message_of_text():
    exchange = [calling("a", "b") | {"seq": 1}, result("a", seq=2), result("b", seq=3)]
    (message,) = fit(WORDS, exchange, 20)
    called = '[Called bash {"command":"ls"}]'
    content = f"\n{called}\n{called}\n[Result at seq 2]\n[Result at seq 3]"
    assert message == {"seq": 1, "role": "assistant", "content": content}


def test_nothing_is_given_where_not_even_the_mark_of_a_cut_fits():
    exchange = [user(words(100), seq=1)]
    assert seqs(fit(WORDS, exchange, 14)) == []
    assert seqs(fit(WORDS, exchange, 15)) == [1]
