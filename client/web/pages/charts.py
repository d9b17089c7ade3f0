"""The geometry of the charts. The templates draw them as SVG."""

from typing import NamedTuple

from ....protocol.results.sessions import Description, Timeline

WIDTH, HEIGHT = 280, 96


class Mark(NamedTuple):
    x: float
    y: float
    seq: int
    label: str


class ContextChart(NamedTuple):
    # For a polyline.
    points: str
    most: int
    # The height of the trigger, if the context has come near it.
    trigger: float | None
    compactions: list[Mark]
    agent_compactions: list[Mark]


def context_chart(described: Description, timeline: Timeline) -> ContextChart:
    """Tokens against `seq`."""
    sizes = [(one["seq"], one[name]) for one in timeline["compactions"] for name in ("tokens_before", "tokens_after")]
    sizes += [(0, 0), *((seq, tokens) for seq, tokens in timeline["sizes"])]
    sizes.sort(key=lambda point: point[0])
    last, peak, trigger = max(sizes[-1][0], 1), max(tokens for _, tokens in sizes), described["context"]["trigger"]
    is_near = trigger <= 2 * peak
    most = max(peak, trigger * is_near, 1)

    def x(seq: int) -> float:
        return round(WIDTH * min(seq, last) / last, 1)

    def y(tokens: int) -> float:
        return round(HEIGHT * (1 - tokens / most), 1)

    return ContextChart(
        " ".join(f"{x(seq)},{y(tokens)}" for seq, tokens in sizes),
        most,
        y(trigger) if is_near else None,
        [
            Mark(
                x(one["seq"]),
                y(one["tokens_before"]),
                one["kept_from"],
                f"Compacted from {one['tokens_before']:,} to {one['tokens_after']:,} tokens",
            )
            for one in timeline["compactions"]
        ],
        [
            Mark(x(one["seq"]), 0, one["seq"], "The agent compacted its own context")
            for one in timeline["agent_compactions"]
        ],
    )
