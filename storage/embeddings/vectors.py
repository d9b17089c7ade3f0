"""Vectors as they are stored, and finding the nearest.

A vector is a signed byte for each dimension. Its *signature* is only the signs, so it is an eighth of the size, and
near vectors have signatures that differ in few bits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..index.cache import Cache

# The table in which an index notes the digest of the model that its vectors are from.
MODEL_SCHEMA = "CREATE TABLE model (digest TEXT); INSERT INTO model VALUES (NULL)"


class Embedding(NamedTuple):
    """A text's vectors, one after another for each of its passages, and their signatures."""

    vectors: bytes
    signatures: bytes


class Nearness(NamedTuple):
    """The cosine between a query and the nearest passage of a text, and that passage's number."""

    similarity: float
    passage: int


def has_changed_model(cache: Cache, digest: str) -> bool:
    """Note the model that an index is now used with. If that is another, its vectors are of no use."""
    if cache.run("SELECT 1 FROM model WHERE digest = ?", digest):
        return False
    cache.run("UPDATE model SET digest = ?", digest)
    return True


def embedding_of(vectors: Sequence[Any]) -> Embedding:
    """Of a model's output for each passage."""
    import numpy

    if not vectors:
        return Embedding(b"", b"")
    matrix: Any = numpy.array(vectors, dtype=numpy.float32)
    largest = numpy.abs(matrix).max(axis=1, keepdims=True)
    scaled = numpy.rint(127 * matrix / numpy.where(largest > 0, largest, 1))
    return Embedding(scaled.astype(numpy.int8).tobytes(), numpy.packbits(matrix > 0, axis=1).tobytes())


def nearness_of_each(query: Embedding, texts: Sequence[bytes]) -> list[Nearness]:
    """The query has one passage. Each text is given as its vectors, of which it has at least one."""
    dimensions = len(query.vectors)
    (query_vector,) = _unit_vectors(query.vectors, dimensions)
    similarities: list[float] = (_unit_vectors(b"".join(texts), dimensions) @ query_vector).tolist()
    found: list[Nearness] = []
    start = 0
    for vectors in texts:
        own = similarities[start : start + len(vectors) // dimensions]
        found.append(Nearness(max(own), own.index(max(own))))
        start += len(own)
    return found


def _unit_vectors(vectors: bytes, dimensions: int) -> Any:
    import numpy

    matrix = numpy.frombuffer(vectors, dtype=numpy.int8).reshape(-1, dimensions).astype(numpy.float32)
    return matrix / numpy.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1)


def closest_signatures(query: Embedding, signatures: bytes, sizes: str, limit: int) -> list[tuple[int, int]]:
    """The texts whose signatures differ least from the query's, each as that number of bits and its own number.

    `signatures` are those of all the texts in a row, and `sizes` lists with commas how many bytes each text has there.
    """
    import numpy

    width = len(query.signatures)
    rows = numpy.frombuffer(signatures, dtype=numpy.uint8).reshape(-1, width)
    differing = numpy.bitwise_count(rows ^ numpy.frombuffer(query.signatures, dtype=numpy.uint8))
    by_passage = differing.sum(axis=1, dtype=numpy.uint16)
    passage_counts = numpy.fromstring(sizes, dtype=numpy.int64, sep=",") // width
    by_text = numpy.minimum.reduceat(by_passage, passage_counts.cumsum() - passage_counts)
    closest = by_text.argsort(kind="stable")[:limit]
    return list(zip(by_text[closest].tolist(), closest.tolist(), strict=True))
