"""Words, in scripts that put spaces between them and in those that do not."""

import re

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, whose particles join their words. Neighbouring pairs of
# characters stand in for words there.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
# `\w` leaves out the vowel signs of Indic scripts, and accents that are written apart.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
WORD = re.compile(f"[{UNSPACED}]+|(?:[^\\W_{UNSPACED}]|[{_MARKS}])+")
_STARTS_UNSPACED = re.compile(f"[{UNSPACED}]")
_TO_SPACE = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256))
_BEGIN_NO_UNSPACED = bytes([*range(0xE0), 0xE2])

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could d did
    didn do does doesn doing don each for from had has have having he her here hers him his how i if in into is isn it
    its just let ll ok okay please
    m me more most my no nor not now of off on once only or other our out over own re s same she should so
    some such t than that the their them then there these they this those through to too under until up us ve very was
    we were what when where which while who whom whose why will with would yes you your
    aber auch auf aus bei das dass dem den der des die ein eine einen er es für haben hat ich im ist mit nicht noch
    oder sich sie sind und von wann welche wer wie wir wird zu
    au avec ce dans de des du elle en est et il je la le les ne nous pas pour que quel quelle qui sur un une vous
    al como con cuál del el las lo los para por qué se su una y com da em não os um uma che di è gli non per
    в во и как на не но по с то что это я мы""".split()
)


def spaced_ascii(text: str) -> str:
    """With a space for each character but ASCII's letters and digits. Many times faster than `WORD`."""
    return text.encode("ascii", "replace").translate(_TO_SPACE).decode()


def may_be_unspaced(text: str) -> bool:
    """By the first bytes that those scripts have in UTF-8."""
    return not text.isascii() and bool(text.encode(errors="replace").translate(None, _BEGIN_NO_UNSPACED))


def is_unspaced(word: str) -> bool:
    return bool(_STARTS_UNSPACED.match(word))


def pairs(run: str) -> list[str]:
    return [run[n : n + 2] for n in range(len(run) - 1)] or [run]


def content_words(text: str) -> list[str]:
    """In lower case, without the words that every text has."""
    words: list[str] = []
    for word in WORD.findall(text.lower()):
        if not word.isascii() and is_unspaced(word):
            words += pairs(word)
        elif word not in STOP_WORDS:
            words.append(word)
    return words
