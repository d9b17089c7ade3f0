"""A few samples of how large a session's context was, spread evenly over a log of any length."""

# A `seq`, the tokens there, the next `seq`, and so on. Flat, since every read of the catalog decodes it.
TokenSamples = tuple[int, ...]
# The log is divided into at most 2**6 buckets, and each keeps its first sample. As the log doubles, so do the buckets.
_BUCKET_BITS = 6
_MOST_SAMPLES = 2**_BUCKET_BITS


def with_sample(samples: TokenSamples, seq: int, tokens: int) -> TokenSamples:
    """The samples with this one added, unless its bucket has one already."""
    # A `seq` shifted right by this is the number of its bucket.
    shift = max(0, seq.bit_length() - _BUCKET_BITS)
    if samples:
        latest_seq = samples[-2]
        if latest_seq >> shift == seq >> shift:
            return samples
    if len(samples) >= 2 * _MOST_SAMPLES:
        samples = _first_of_each_bucket(samples, shift)
    return (*samples, seq, tokens)


def _first_of_each_bucket(samples: TokenSamples, shift: int) -> TokenSamples:
    kept: list[int] = []
    previous_bucket = None
    for seq, tokens in points(samples):
        bucket = seq >> shift
        if bucket != previous_bucket:
            kept += (seq, tokens)
        previous_bucket = bucket
    return tuple(kept)


def points(samples: TokenSamples) -> list[tuple[int, int]]:
    """The samples as pairs of a `seq` and the tokens there."""
    return list(zip(samples[::2], samples[1::2], strict=True))
