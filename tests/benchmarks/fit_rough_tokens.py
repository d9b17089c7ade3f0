"""Fit state/tokens/rough_weights.json to the token estimate: PYTHONPATH=tests fit_rough_tokens.py

It needs scipy. The texts are Python's own source and docs, files under /usr/share, and generated text.
"""

import json
import random
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

import numpy
from scipy import optimize

from sessiond.state.tokens import features
from sessiond.state.tokens.estimate import estimate
from sessiond.state.tokens.rough import UNIT
from support.generated_texts import GENERATORS, generate

WEIGHTS_FILE = Path(__file__).parents[2] / "state/tokens/rough_weights.json"
KINDS = len(features.KINDS)
LENGTHS = (60, 250, 700, 2000)
# How hard a pair that the texts say little of is held to one token.
PRIOR = 0.02
rng = random.Random(0)


def samples(text, count):
    starts = (rng.randrange(len(text)) for _ in range(count))
    return [text[start : start + rng.choice(LENGTHS)] for start in starts]


def training_set():
    """Texts, each with how much it matters."""
    library = Path(sysconfig.get_paths()["stdlib"])
    source = "\n".join(path.read_text() for path in sorted(library.glob("*.py")))
    everyday = samples(source, 1000) + samples(" ".join("\n".join(topics.values()).split()), 1000)
    everyday += [json.dumps(text) for text in samples(source, 300)]
    everyday += [text.replace("    ", "\t") for text in samples(source, 300)]
    for pattern in ("*.json", "*.js", "*.h", "*.md", "*.html", "copyright"):
        paths = sorted(path for path in Path("/usr/share").rglob(pattern) if path.is_file() and path.stat().st_size)
        for path in rng.sample(paths, min(150, len(paths))):
            everyday += samples(path.read_text(errors="replace"), 2)
    everyday += samples("\n".join(str(path.relative_to(library)) for path in sorted(library.rglob("*.py"))), 150)
    yield from ((text, 1) for text in everyday)
    yield from ((generate(kind, seed, 700), 0.5) for kind in GENERATORS for seed in range(10_000, 10_060))


def least_weights():
    """In tokens, for each pair. One that begins a piece must cost something, or some patterns would be free."""
    examples = [members[:1] for members in features.KINDS]
    for first in examples:
        for second in examples:
            begins_piece = first != second and not second.isspace() and first + second != b"Aa"
            yield 0.6 if begins_piece else 1 / UNIT


def main():
    rows, targets = list(PRIOR * numpy.eye(KINDS**2)), [PRIOR] * KINDS**2
    for text, importance in training_set():
        if len(text.encode()) < 1.1 * len(text):
            pairs = numpy.frombuffer(features.kind_pairs(text.encode()), numpy.uint8)
            rows.append(importance * numpy.bincount(pairs, minlength=KINDS**2) / estimate(text))
            targets.append(importance)
    tokens = optimize.lsq_linear(numpy.array(rows), numpy.array(targets), bounds=(list(least_weights()), 255 / UNIT)).x
    table = (tokens * UNIT).round().astype(int).reshape(KINDS, KINDS).tolist()
    WEIGHTS_FILE.write_text("[\n" + ",\n".join(json.dumps(row, separators=(",", ":")) for row in table) + "\n]\n")


if __name__ == "__main__":
    main()
