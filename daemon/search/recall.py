"""Ranking one session's messages for a question, for `session.recall` and for contexts."""

from ...state.search.fusion import LEAST_SIMILARITY
from ...state.search.ranking import without_speakers
from ...storage.search.fulltext import FullTextIndex, SearchFilter
from ..embeddings.embedder import Embedder
from ..embeddings.session_vectors import SessionVectors
from ..index.indexer import Answer, Indexer

_MOST_NEAR = 200


class SessionRecall:
    """The service that gathers what the indexes know of a question, and has `state.search.ranking` weigh it."""

    def __init__(self, indexer: Indexer[FullTextIndex], embedder: Embedder, vectors: SessionVectors) -> None:
        self._indexer = indexer
        self._embedder = embedder
        self._vectors = vectors

    async def ranked_seqs(self, session_id: str, question: str) -> Answer[list[int]]:
        """The seqs that bear on the question, best first."""
        near_seqs, is_partial = await self._near_seqs(session_id, question)
        ranked = await self._indexer.query(lambda index: index.recall(session_id, question, near_seqs), session_id)
        return Answer(ranked.result, is_partial)

    async def _near_seqs(self, session_id: str, question: str) -> Answer[list[int]]:
        """Nearest first. There are none if even the nearest is on another subject."""
        if not self._embedder.is_working:
            return Answer([], is_partial=False)
        topic, _ = await self._indexer.query(
            lambda index: without_speakers(question, index.speakers(session_id)), session_id
        )
        near, is_partial = await self._vectors.nearest(topic, SearchFilter(session=session_id), _MOST_NEAR)
        is_on_subject = any(nearness.similarity > LEAST_SIMILARITY for nearness in near.values())
        return Answer([match.seq for match in near] if is_on_subject else [], is_partial)
