"""The geometry of the charts. The templates draw them as SVG."""

from typing import NamedTuple

from ....protocol.results.sessions import Description, Timeline

WIDTH = 280
HEIGHT = 96


class Mark(NamedTuple):
    """A compaction's place on the chart, with the seq that it links to."""

    x: float
    y: float
    seq: int
    label: str


class ContextChart(NamedTuple):
    """A chart of the context's size in tokens, against `seq`."""

    # For a polyline.
    points: str
    # At the top of the chart.
    max_tokens: int
    # The height of the trigger, if the context has come near it.
    trigger: float | None
    compactions: list[Mark]
    agent_compactions: list[Mark]


class _Sample(NamedTuple):
    """The context's size at one seq."""

    seq: int
    tokens: int


def _samples(timeline: Timeline) -> list[_Sample]:
    """List the sizes in order. A compaction has two at one seq, so that the line drops there."""
    samples: list[_Sample] = []
    for compaction in timeline["compactions"]:
        samples.append(_Sample(compaction["seq"], compaction["tokens_before"]))
        samples.append(_Sample(compaction["seq"], compaction["tokens_after"]))
    samples.append(_Sample(0, 0))
    samples += [_Sample(seq, tokens) for seq, tokens in timeline["sizes"]]
    return sorted(samples, key=lambda sample: sample.seq)


def context_chart(description: Description, timeline: Timeline) -> ContextChart:
    samples = _samples(timeline)
    last_seq = max(samples[-1].seq, 1)
    peak = max(sample.tokens for sample in samples)
    trigger = description["context"]["trigger"]
    shows_trigger = trigger <= 2 * peak
    max_tokens = max(peak, 1)
    if shows_trigger:
        max_tokens = max(max_tokens, trigger)

    def x(seq: int) -> float:
        return round(WIDTH * min(seq, last_seq) / last_seq, 1)

    def y(tokens: int) -> float:
        return round(HEIGHT * (1 - tokens / max_tokens), 1)

    compactions: list[Mark] = []
    for compaction in timeline["compactions"]:
        label = f"Compacted from {compaction['tokens_before']:,} to {compaction['tokens_after']:,} tokens"
        compactions.append(Mark(x(compaction["seq"]), y(compaction["tokens_before"]), compaction["kept_from"], label))
    agent_compactions = [
        Mark(x(compaction["seq"]), 0, compaction["seq"], "The agent compacted its own context")
        for compaction in timeline["agent_compactions"]
    ]
    return ContextChart(
        points=" ".join(f"{x(sample.seq)},{y(sample.tokens)}" for sample in samples),
        max_tokens=max_tokens,
        trigger=y(trigger) if shows_trigger else None,
        compactions=compactions,
        agent_compactions=agent_compactions,
    )
