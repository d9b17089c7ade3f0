from hypothesis import given, strategies

from sessiond.state.search.passages import PASSAGE_CHARACTERS, passages_of


def test_sentences_stay_whole_and_code_is_left_out():
    first, second = "A" * 200 + ".", "B" * 200 + "."
    assert passages_of(f"{first} Short one.\n{second}") == [f"{first} Short one.", second]
    assert passages_of("Run this:\n```sh\nmake\n```\nThen wait. ```unclosed") == ["Run this: … Then wait. …"]
    assert passages_of("```\nonly code\n```") == passages_of("1 + 1") == []


def test_a_long_text_gives_only_its_first_passages():
    assert [len(passages_of(text * 100_000)) for text in ("word ", "x", "重启。")] == [16] * 3


@given(strategies.lists(strategies.sampled_from(["word", "x" * 400, " ", ". ", "\n", "。"]), max_size=10).map("".join))
def test_no_passage_is_too_long_and_no_letter_is_lost(text):
    passages = passages_of(text)
    assert all(len(passage) <= PASSAGE_CHARACTERS for passage in passages)
    assert len(passages) == 16 or [*filter(str.isalpha, "".join(passages))] == [*filter(str.isalpha, text)]
