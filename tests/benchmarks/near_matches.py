"""What a query for near matches costs the indexes as a store grows: `python -m benchmarks.near_matches`, in tests/.

The indexes are filled directly, with random words and vectors, so it needs no model. Times are the processor's.
"""

import statistics
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy

from sessiond.state.search.terms import partial_terms
from sessiond.state.sessions.session import Session
from sessiond.storage.embeddings.index import VectorIndex
from sessiond.storage.embeddings.vectors import embedding_of
from sessiond.storage.search.fulltext import FullTextIndex, SearchFilter

SIZES = (100_000, 500_000, 1_000_000)
MESSAGES_IN_SESSION = 200
WORDS_IN_MESSAGE = 20
DIMENSIONS = 384
VOCABULARY = numpy.array([f"w{rank}" for rank in range(50_000)])
RANDOM = numpy.random.default_rng(0)


def texts(count, length):
    """Words are as common as Zipf's law has it."""
    ranks = len(VOCABULARY) ** RANDOM.random((count, length))
    return [" ".join(words) for words in VOCABULARY[ranks.astype(int)].tolist()]


def random_embedding():
    return embedding_of([RANDOM.normal(size=DIMENSIONS)])


def add_session(number, words, vectors):
    history = SimpleNamespace(session=Session(f"session-{number}"))
    lines = [
        {"seq": seq, "role": "user", "content": text, "timestamp": "2026-04-06T08:00:00Z"}
        for seq, text in enumerate(texts(MESSAGES_IN_SESSION, WORDS_IN_MESSAGE), 1)
    ]
    for index in (words, vectors):
        index.add(history, index.prepare(lines))
    vectors.keep("model", {pending: random_embedding() for pending in vectors.pending("model", len(lines))})


def median_milliseconds(ask, queries):
    times = []
    for query in queries:
        start = time.process_time()
        assert ask(query)
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


def main():
    with tempfile.TemporaryDirectory() as folder:
        words = FullTextIndex(Path(folder, "search.sqlite"))
        vectors = VectorIndex(Path(folder, "vectors.sqlite"))
        everywhere = SearchFilter()
        session_count = 0
        for size in SIZES:
            while session_count * MESSAGES_IN_SESSION < size:
                add_session(session_count, words, vectors)
                session_count += 1
            words.commit()
            by_words = median_milliseconds(
                lambda text: words.search_any(partial_terms(text), everywhere, 200), texts(9, 10)
            )
            by_meaning = median_milliseconds(
                lambda query: vectors.nearest("model", query, everywhere, 200), [random_embedding() for _ in range(9)]
            )
            megabytes = Path(folder, "vectors.sqlite").stat().st_size / 1e6
            print(
                f"{size:,} messages: words {by_words:.0f} ms, meaning {by_meaning:.0f} ms, vectors {megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main()
