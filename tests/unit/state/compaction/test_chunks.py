from sessiond.protocol.jsontext import dumps
from sessiond.state.compaction.chunks import ChunkLimit, latest_chunks
from sessiond.state.tokens.estimate import estimate
from support.history import MemoryHistory, seqs
from support.talk import user

# As JSON with its comma, each of these takes 64 characters.
FIVE_MESSAGES = MemoryHistory(*[user("x" * 27)] * 5)


def test_chunks_are_filled_from_the_newest_and_given_oldest_first():
    chunks, omitted_before = latest_chunks(FIVE_MESSAGES.backward(), ChunkLimit(128, None), 10)
    assert [seqs(chunk) for chunk in chunks] == [[1], [2, 3], [4, 5]]
    assert omitted_before is None


def test_the_oldest_history_is_left_out_when_there_are_too_many_chunks():
    chunks, omitted_before = latest_chunks(FIVE_MESSAGES.backward(), ChunkLimit(127, None), 2)
    assert [seqs(chunk) for chunk in chunks] == [[4], [5]]
    assert omitted_before == 4


def test_a_chunk_is_limited_by_tokens_too():
    (messages,), _ = latest_chunks(FIVE_MESSAGES.backward(), ChunkLimit(10_000, None), 10)
    tokens = 1 + sum(estimate(dumps(message).decode() + ",") for message in messages[1:])
    chunks, _ = latest_chunks(FIVE_MESSAGES.backward(), ChunkLimit(10_000, tokens), 10)
    assert [seqs(chunk) for chunk in chunks] == [[1], [2, 3, 4, 5]]


def test_a_summarizer_gets_text_and_no_bookkeeping():
    history = MemoryHistory(user([{"type": "text", "text": "Look."}, {"type": "image"}], name="Ann", id="m1"))
    assert latest_chunks(history.backward(), ChunkLimit(1000, None), 1) == ([[user("Look.", seq=1, name="Ann")]], None)


def test_a_message_larger_than_a_chunk_is_split_with_nothing_lost():
    text = " ".join(map(str, range(300)))
    chunks, _ = latest_chunks(MemoryHistory(user(text)).backward(), ChunkLimit(200, None), 100)
    assert "".join(part["content"] for chunk in chunks for part in chunk) == text
    assert max(sum(len(dumps(part)) + 1 for part in chunk) for chunk in chunks) <= 200
