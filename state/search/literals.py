"""Literals: words whose symbols are part of their meaning, such as `C++`, `F#`, `.NET`, `$PATH` and `--force`.

The index drops punctuation, so each literal is also indexed as a token of its own.
"""

import re

# Each pattern begins with its symbol, which makes it several times quicker to find than one that begins with a word.
_LEADING = re.compile(
    r"[.$@#-](?<![\w.$@#-].)(?:(?<=-)-|(?<!-))[A-Za-z0-9]{1,40}"  # `.env`, `#12`, `--force`, but not `-1`
    r"|\.(?<=[A-Za-z]\.)[A-Z]{2,40}\b",  # the `.NET` of `ASP.NET`
    re.ASCII,
)
_TRAILING_SYMBOLS = re.compile(
    r"[+#](?<=[A-Za-z].)(?:(?<=\+)\+|(?![A-Za-z]))"  # `C++17`, `F#`, `A+`, but not `a+b`
)
_WORD_AT_END = re.compile(r"[A-Za-z0-9]+\Z")
_LONGEST_WORD = 40
# The index takes private-use characters for letters.
_SYMBOLS_AS_LETTERS = {ord(symbol): 0xE000 + ord(symbol) for symbol in ".$@#+-"}


def literals_in(text: str) -> list[str]:
    """The text's distinct literals, in lower case."""
    text = text.replace("♯", "#")
    found: list[str] = _LEADING.findall(text)
    for symbols in _TRAILING_SYMBOLS.finditer(text):
        end = symbols.start()
        if word := _WORD_AT_END.search(text, max(0, end - _LONGEST_WORD), end):
            found.append(word[0] + symbols[0])
    return list(dict.fromkeys(map(str.lower, found)))


def lookalikes_of(word: str) -> list[str]:
    """The literals that a search for this bare word does not mean: for a letter such as `C`, `C++` and `C#`."""
    is_letter = len(word) == 1 and word.isascii() and word.isalpha()
    return [f"{word}++", f"{word}#"] if is_letter else []


def token_of(literal: str) -> str:
    """The token under which a literal is indexed."""
    return literal.translate(_SYMBOLS_AS_LETTERS)
