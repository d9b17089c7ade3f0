"""Literals: words whose symbols are part of their meaning, such as `C++`, `F#`, `.NET`, `$PATH` and `--force`.

The index drops punctuation, so each literal is also indexed as a token of its own.
"""

import re

# By symbol. Each pattern begins with one fixed character, which is many times quicker to find than any of a set.
_BEGINS_WORD = r"(?<![\w.$@#-].)"
_NAME = "[A-Za-z0-9]{1,40}"
_LEADING = {
    ".": re.compile(rf"\.(?:{_BEGINS_WORD}{_NAME}|(?<=[A-Za-z]\.)[A-Z]{{2,40}}\b)", re.ASCII),  # `.env`, `ASP.NET`
    "$": re.compile(rf"\${_BEGINS_WORD}{_NAME}", re.ASCII),
    "@": re.compile(f"@{_BEGINS_WORD}{_NAME}", re.ASCII),
    "#": re.compile(f"#{_BEGINS_WORD}{_NAME}", re.ASCII),
    "-": re.compile(f"-{_BEGINS_WORD}-{_NAME}", re.ASCII),  # `--force`, but not `-1`
}
_TRAILING = {
    "+": re.compile(r"\+(?<=[A-Za-z].)(?:\+|(?![A-Za-z]))"),  # `C++17`, `A+`, but not `a+b`
    "#": re.compile("#(?<=[A-Za-z].)(?![A-Za-z])"),
}
_WORD_AT_END = re.compile(r"[A-Za-z0-9]+\Z")
_LONGEST_WORD = 40
# The index takes private-use characters for letters.
_SYMBOLS_AS_LETTERS = {ord(symbol): 0xE000 + ord(symbol) for symbol in ".$@#+-"}


def literals_in(text: str) -> list[str]:
    """The text's distinct literals, in lower case."""
    text = text.replace("♯", "#")
    found = [match[0] for match in _matches(_LEADING, text)]
    for symbols in _matches(_TRAILING, text):
        end = symbols.start()
        if word := _WORD_AT_END.search(text, max(0, end - _LONGEST_WORD), end):
            found.append(word[0] + symbols[0])
    return list(dict.fromkeys(map(str.lower, found)))


def _matches(patterns: dict[str, re.Pattern[str]], text: str) -> list[re.Match[str]]:
    """Those of all the patterns, in the text's order."""
    matches: list[re.Match[str]] = []
    for symbol, pattern in patterns.items():
        if symbol in text:
            matches += pattern.finditer(text)
    matches.sort(key=re.Match[str].start)
    return matches


def lookalikes_of(word: str) -> list[str]:
    """The literals that a search for this bare word does not mean: for a letter such as `C`, `C++` and `C#`."""
    is_letter = len(word) == 1 and word.isascii() and word.isalpha()
    return [f"{word}++", f"{word}#"] if is_letter else []


def token_of(literal: str) -> str:
    """The token under which a literal is indexed."""
    return literal.translate(_SYMBOLS_AS_LETTERS)
