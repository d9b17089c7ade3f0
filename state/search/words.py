"""Splitting text into words, in scripts that put spaces between them and in those that do not."""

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
_NON_ALNUM_TO_SPACE = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_ASCII_BYTES = bytes(range(0x80))
# In UTF-8, no character of an unspaced script begins with one of these.
_OTHER_FIRST_BYTES = bytes([*range(0xE0), 0xE2])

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
    """The text with a space for each character but ASCII's letters and digits. Many times faster than `WORD`."""
    return text.encode("ascii", "replace").translate(_NON_ALNUM_TO_SPACE).decode()


def has_only_ascii_words(text: str) -> bool:
    """Whether all that is not ASCII in the text is outside its words, as arrows and dashes are."""
    return text.isascii() or not WORD.search(text.encode(errors="replace").translate(None, _ASCII_BYTES).decode())


def may_be_unspaced(text: str) -> bool:
    """Whether the text may hold an unspaced script. It is a quick test that can only rule that out."""
    if text.isascii():
        return False
    return bool(text.encode(errors="replace").translate(None, _OTHER_FIRST_BYTES))


def is_unspaced(word: str) -> bool:
    """Whether the word is in a script that puts no spaces between words."""
    return bool(_STARTS_UNSPACED.match(word))


def pairs(run: str) -> list[str]:
    """Each pair of neighbouring characters in an unspaced run, or the run itself if it is too short for one."""
    if len(run) < 2:
        return [run]
    return [run[start : start + 2] for start in range(len(run) - 1)]


def content_words(text: str) -> list[str]:
    """The text's words in lower case, without the stop words."""
    words: list[str] = []
    for word in WORD.findall(text.lower()):
        if not word.isascii() and is_unspaced(word):
            words += pairs(word)
        elif word not in STOP_WORDS:
            words.append(word)
    return words
