"""Telling a secret from the code, prose or placeholder that may stand in its place."""

import re

MASK = "[REDACTED]"

_PLACEHOLDER = re.compile(
    r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+(?:[A-Z][a-z]+)*|\$\d|\$env:\w+|[$#%]?\{.*|\$\(.*|<.*>|%\(?\w+\)?[s%]|%[sqv]"
    r"|[\w :-]*\$\{.*|[\w-]{0,12}(?:\.\.\.|…)|[\w-]{0,12}(?:\*{3,}|x{4,}|X{4,})|\[?REDACTED\]?"
    r"|(?i:your[_ -][a-z_ -]+|[a-z_ -]+[_ -]here|true|false|null|none|nil|undefined|string\??|same-origin|include|omit)"
)
_LOCATION = re.compile(
    r"(?:~|\.\.?)?/[\w.-]+/[a-z_./-]+|(?:~|\.\.?)/[\w./-]+|[\w./-]+\.(?:json|pem|txt|ya?ml)|https?://.*"
)
_SENTENCE = re.compile(
    r"[A-Z][a-z']*(?: [a-z\d',]+){2}.*|[A-Z].* (?i:password|secret|token|key)s?\b.*|.*(?i:password|key)[.:?]"
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_HEX = re.compile(r"[0-9a-fA-F-]{16,}")
_NAMES_A_SECRET = re.compile(r"key|secret|token|pass|pw|cred|auth", re.IGNORECASE)
# A name or a chain of them, and what shows it to be called, indexed or the like.
_EXPRESSION = re.compile(
    r"[&*!@:$]?(?P<names>[A-Za-z_]\w*+(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*+)*+)(?P<use>[(\[{<].*|[!?])?"
)
_TYPE = re.compile(
    r"(?i:str(?:ing)?|text|bytes?\d*|bool(?:ean)?|u?int(?:eger)?\d*(?:array)?|number|object|any|unknown|varchar|buffer"
    r"|required|optional|await|async|function|lambda|yield|value|input)"
)
# Only so much of a value is looked at to judge it.
JUDGED_CHARACTERS = 128


def is_placeholder(value: str) -> bool:
    """Tell whether it stands for a secret, as `$TOKEN` and `<your key>` do, or says where one is."""
    value = value[:JUDGED_CHARACTERS]
    return bool(_PLACEHOLDER.fullmatch(value) or _LOCATION.fullmatch(value))


def is_sentence(value: str) -> bool:
    """Tell whether it is a label or a message, such as `Enter your password`."""
    return bool(_SENTENCE.fullmatch(value[:JUDGED_CHARACTERS]))


def is_random(value: str) -> bool:
    """Tell whether it looks generated: letters, capitals and digits take turns more often than in words."""
    value = value[:JUDGED_CHARACTERS]
    if len(value) < 12 or " " in value:
        return False
    if _HEX.fullmatch(value):
        return True
    pieces = _PIECE.findall(value)
    turns = len(pieces) - len(re.findall("[A-Za-z0-9]+", value))
    return turns >= 4 and sum(map(len, pieces)) < 3.2 * len(pieces)


def has_letter_and_digit(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def is_expression(value: str) -> bool:
    """Tell whether it is code by its form alone: a call, an attribute, an index, or something in brackets."""
    if value.startswith(("(", "[", "{")):
        return not is_random(value)
    match = _EXPRESSION.fullmatch(value)
    if not match or any(map(is_random, re.split(r"\W+", match["names"]))):
        return False
    is_used = match["use"] not in (None, "!", "?")
    return is_used or not match["names"].isidentifier()


def is_type(value: str) -> bool:
    return bool(_TYPE.fullmatch(value))


def is_variable(value: str) -> bool:
    """Tell whether it reads as the name of a variable or a type, such as `api_key`, `token2` or `Uint8Array`."""
    name = value.lstrip("&*!@:$").rstrip("!?")
    if re.fullmatch(r"\w+(?:Private|Secret|Signing)Key", name):
        return True
    if not name.isidentifier() or is_random(name):
        return False
    digits = sum(map(str.isdigit, name))
    return digits == 0 or is_type(name) or (digits == 1 and bool(_NAMES_A_SECRET.search(name)))


def could_be_a_chosen_word(value: str) -> bool:
    """Tell whether a person could have chosen this word as a password: it is no type, and no variable for one."""
    if "_" in value or is_type(value):
        return False
    if value.islower():
        return value not in ("password", "passwd", "pass", "apikey", "token")
    return not _NAMES_A_SECRET.search(value)
