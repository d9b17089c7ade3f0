"""A few samples of how large a session's context was, spread evenly over a log of any length."""

# A `seq`, the tokens there, the next `seq`, and so on. Flat, since every read of the catalog decodes it.
Growth = tuple[int, ...]
_BITS = 6


def sampled(growth: Growth, seq: int, tokens: int) -> Growth:
    shift = max(0, seq.bit_length() - _BITS)
    if growth and growth[-2] >> shift == seq >> shift:
        return growth
    if len(growth) >= 2 << _BITS:
        firsts = {point[0] >> shift: point for point in reversed(points(growth))}
        growth = tuple(number for point in reversed(firsts.values()) for number in point)
    return (*growth, seq, tokens)


def points(growth: Growth) -> list[tuple[int, int]]:
    return list(zip(growth[::2], growth[1::2], strict=True))
