"""Secrets that are known by the name beside them, as in `password: …`, in settings, code and prose."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from . import values
from .shapes import Span


class Kind(Enum):
    """What a name says of its value."""

    # A person may have chosen it, so it can be any word.
    PASSWORD = auto()
    # It is a secret, unless it is a plain word: a lexer has tokens too.
    TOKEN = auto()
    # It is a secret only if it looks generated.
    DOUBTFUL = auto()
    # The name only mentions a password, as `DB_PASSWORD_PROD` and `PASSWORD_HASHER` do. A plain word is no secret.
    NEAR_PASSWORD = auto()
    # Most things have a `key`. It is a secret only if it is long and generated, and no UUID.
    KEY = auto()


_LONGEST_NAME = 60
_KEYWORD = re.compile(r"(?:key|secret|token|pass|pw|credential|auth|salt)[a-z0-9_-]{0,30}+(?=[\s\\\"'`\]*:=>?])")
_NAME_BACKWARDS = re.compile(r"(?:(?<=yek) (?=ipa|terces|ssecca|cilbup|ehcac|yramirp|noisses)|[a-z0-9_-])*")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These are matched against a name's words, joined by underscores.
_NO_SECRET = re.compile(
    r"(?:page|next|continuation|sync|cursor)_token$|_(?:id|name|url|uri|file|path|dir|type|hash|ref|arn|sha|address)s?$"
    r"|(?:^|_)(?:public|pub|publishable|cache|session|idempotency|primary|foreign|sort|partition|object|row|last)_keys?$"
)
_KINDS = {
    Kind.PASSWORD: re.compile(r"(?:pass_?(?:word|wd|phrase|code)|secret|(?:^|_)pwd|_pw|_pass|requirepass|api_?key)$"),
    Kind.TOKEN: re.compile(
        r"(?:token|credentials?|^authorization|key_data|(?:^|_)pass"
        r"|(?:access|private|secret|account|auth|signing|encryption|master|license|subscription)_?key(?:_base)?)$"
    ),
    Kind.NEAR_PASSWORD: re.compile(r"(?:^|_)passwords?(?:_|$)|^pw$"),
    Kind.DOUBTFUL: re.compile(r"(?:^|_)(?:secret|token|api_?key)s?(?:_|$)|_key$|(?:^|_)(?:auth|salt)$"),
    Kind.KEY: re.compile(r"(?:^|_)keys?$"),
}

_QUOTE = r"""\\{0,15}+["'`]"""
_SPACE = r"(?:[ \t]|\\{1,4}t){0,40}+"
_NEW_LINE = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
# What stands between a name and its value.
_SEPARATOR = re.compile(
    rf"(?P<closing>{_QUOTE})?[\]*]{{0,2}}(?:"
    rf"(?P<block>: [|>][+-]?{_NEW_LINE} {{1,40}})"
    rf"|(?P<pair>,?(?:{_SPACE}{_NEW_LINE})?{_SPACE}(?:{_QUOTE})?(?i:value)(?:{_QUOTE})?[:=] ?)"
    rf"|(?:: ?&?[A-Za-z]{{3,9}}(?= = ))?{_SPACE}(?P<sign>:=|=>|\?=|:(?!:)|=(?![=~]))(?:\*\*(?= ))?{_SPACE}"
    r"|(?P<element>>)(?=[^<\n]{4,200}</)"
    rf"|(?P<comma>(?:,| ?===?) ?(?={_QUOTE}))"
    r"|(?P<prose>(?: (?:for|of)(?: [\w.@-]{1,40}){1,3}?)?(?: is:?|:) | to |[ \t]{1,40}+(?:\| )?))"
)
_QUOTED = re.compile(rf"[rb]?(?P<quote>{_QUOTE})(?P<value>.*?)(?<!\\)(?P=quote)")
# What follows a string that ends in a name, as in `input("Password: ")` or `"token=" + token + "&"`.
_BETWEEN_STRINGS = re.compile(r"\s|\\+n|[,;)\]}]+(?:\s|\\|$)|[+,.].*[+,.(]$")
# Up to a space, a quote, a tag, an escaped line end, or the next parameter of a URL or a connection string.
_BARE_CHARACTER = (
    r"""(?:[^\s"'`\\<&;,\]]|[&;,](?![\w ]{1,30}=|(?<=,)[\w.]{1,30}[:(])|\](?!\()"""
    r"""|<(?![/a-z]{1,12}>)|\\{1,8}+(?![nrt"'\\]))"""
)
_BARE_START = re.compile(rf"(?:{_QUOTE})?(?P<value>{_BARE_CHARACTER}{{1,{values.JUDGED_CHARACTERS}}}+)")
_BARE = re.compile(rf"{_BARE_CHARACTER}*+")
# A list in brackets, or one item a line as in YAML. A value may also stand alone on a later line, perhaps in a fence.
_ITEM = rf"(?:{_QUOTE})?(?P<value>[^\s\"'`\\,\[\]]{{4,1000}}+)(?:{_QUOTE})?"
_GAP = rf"(?:\s|{_NEW_LINE}){{0,80}}+"
_FIRST_ITEM = re.compile(rf"(?:\[{_GAP}|(?={_NEW_LINE}){_GAP}(?:- |```\w{{0,9}}{_GAP})?){_ITEM}")
_NEXT_ITEM = re.compile(rf"(?:,{_GAP}|(?={_NEW_LINE}){_GAP}- ){_ITEM}")
_GENERATED_KEY = re.compile(r"(?![0-9a-fA-F]{8}-[0-9a-fA-F]{4}-)[A-Za-z0-9+_-][A-Za-z0-9+/_-]{19,}=*")
_CLOSING_PUNCTUATION = ",;.:)}]"
_LINE_END = re.compile(rf"""[ \t]{{0,40}}(?:{_NEW_LINE}|#|\Z|\\*")""")
_LINE_START = re.compile(r"(?:^|\n|\\n|[\d-][→\t ]|\d[:-]|\")\+?[ \t]*(?:[\w.]*\.)?\Z")


@lru_cache(4096)
def kind_of(name: str) -> Kind | None:
    """Tell what a name such as `DB_PASSWORD` or `apiKey` says of its value. It is None for most names."""
    words = "_".join(_WORD.findall(name)).lower()
    if name in ("KEY", "SESSION_KEY"):
        return Kind.DOUBTFUL
    if _NO_SECRET.search(words) or name in ("PWD", "OLDPWD"):
        return None
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(words)), None)


def is_secret_field(name: str, value: str) -> bool:
    """Tell whether a member of a JSON object is a secret."""
    if name.lower() in ("cookie", "set-cookie"):
        return "=" in value
    kind = kind_of(name[-_LONGEST_NAME:])
    return kind is not None and _is_secret_literal(kind, value)


def find_by_name(text: str, lowered: str) -> Iterator[Span]:
    """Yield the secrets that stand beside a name. `lowered` is the text in lower case, and as long."""
    position = 0
    while keyword := _KEYWORD.search(lowered, position):
        position = keyword.end()
        separator = _SEPARATOR.match(text, position)
        if not separator:
            continue
        name = _name_before(text, lowered, position)
        kind = kind_of(name)
        is_test_result = name == "PASS" and separator[0] != "="
        if kind is None or is_test_result:
            continue
        spans = list(_secret_items(text, kind, separator.end())) if separator["sign"] else []
        if not spans and (span := _secret_after(text, name, kind, separator)):
            spans = [span]
        if spans:
            yield from spans
            position = spans[-1][1]


def _name_before(text: str, lowered: str, end: int) -> str:
    backwards = lowered[max(0, end - _LONGEST_NAME) : end][::-1]
    start = end - _end_of(_NAME_BACKWARDS, backwards, 0)
    follows_escape = text[start - 1 : start + 1] in ("\\n", "\\t")
    return text[start + follows_escape : end]


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _secret_items(text: str, kind: Kind, start: int) -> Iterator[Span]:
    """Yield the items of a list at `start`, for as long as they are secrets."""
    item = _FIRST_ITEM.match(text, start)
    while item and _is_secret_item(kind, item["value"]):
        yield item.span("value")
        item = _NEXT_ITEM.match(text, item.end())


def _is_secret_item(kind: Kind, value: str) -> bool:
    # On the line after a name, YAML has more names.
    if re.search(r":$|[=(]\w", value) or not _is_secret_literal(kind, value):
        return False
    return _is_secret_in_prose(kind, value)


def _secret_after(text: str, name: str, kind: Kind, separator: re.Match[str]) -> Span | None:
    """Return where the value after a name is, if that is a secret."""
    start = separator.end()
    if separator["element"]:
        end = text.index("</", start)
        return (start, end) if _is_secret_literal(kind, text[start:end]) else None
    is_loose = bool(separator["comma"] or separator["prose"]) and not name.startswith("--")
    if is_loose and name == "pass":
        return None

    if quoted := _QUOTED.match(text, start):
        value = quoted["value"]
        is_setting = name.isupper() and separator[0] in ("=", ": ")
        if _BETWEEN_STRINGS.match(value) or not _is_secret_literal(kind, value, is_setting):
            return None
        is_stated = separator[0] == " is " or (name == "PASSWORD" and not separator["comma"])
        is_sure = not is_loose or (is_stated and quoted["quote"] != "`")
        return quoted.span("value") if is_sure or _is_secret_in_prose(kind, value) else None

    bare = _BARE_START.match(text, start)
    if not bare:
        return None
    value = bare["value"].rstrip(_CLOSING_PUNCTUATION)
    if values.is_placeholder(bare["value"]) or not _is_secret_literal(kind, value, is_setting=name.isupper()):
        return None
    is_secret = _is_secret_in_prose(kind, value) if is_loose else _is_secret_unquoted(text, name, kind, separator, bare)
    if not is_secret:
        return None
    start = bare.start("value")
    whole = text[start : _end_of(_BARE, text, start)]
    return start, start + len(whole.rstrip(_CLOSING_PUNCTUATION))


def _is_secret_literal(kind: Kind, value: str, is_setting: bool = False) -> bool:
    """Judge a value that is known to be data, and not code."""
    if len(value) < 4 or values.is_placeholder(value) or values.is_sentence(value):
        return False
    if kind is Kind.DOUBTFUL:
        return values.is_random(value)
    if kind is Kind.KEY:
        return bool(_GENERATED_KEY.fullmatch(value)) and values.is_random(value)
    if kind is Kind.NEAR_PASSWORD:
        return _is_secret_in_prose(kind, value) or values.is_random(value)
    if re.fullmatch("[A-Z]+(?:_[A-Z]+)+", value) and not is_setting:
        # It is the name of an environment variable.
        return False
    if kind is Kind.PASSWORD:
        return any(map(str.isalnum, value))
    token = re.sub(r"(?i)^(?:bearer|basic|token) ", "", value)
    if len(token) < 6 or " " in token or values.is_placeholder(token):
        return False
    is_long_word = len(token) >= 16 and token.isalnum()
    return values.has_letter_and_digit(token) or values.is_random(token) or is_long_word or is_setting


def _is_secret_in_prose(kind: Kind, value: str) -> bool:
    """Judge the word after a name and a space, which is mostly the sentence going on."""
    if values.is_expression(value) or re.search(r"\.[a-z]{1,4}(?::\d+)*$|[=(]\D", value):
        return False
    if values.is_random(value):
        return True
    is_term = re.search(r"[/ ]|^v?\d+[.-]\d|^\d+[a-z-]+$|^(?i:sha|base|argon|pbkdf|utf|aes|oauth|rfc|[hr]s)-?\d", value)
    is_long_enough = len(value) >= (6 if kind in (Kind.PASSWORD, Kind.NEAR_PASSWORD) else 10)
    return is_long_enough and values.has_letter_and_digit(value) and not is_term and not values.is_variable(value)


def _is_secret_unquoted(text: str, name: str, kind: Kind, separator: re.Match[str], bare: re.Match[str]) -> bool:
    """Judge a value without quotes, which is data in a file of settings and code in a program."""
    value = bare["value"].rstrip(_CLOSING_PUNCTUATION)
    ends_like_code = bare["value"].endswith((",", ")", "}")) or text.startswith(", ", bare.end())
    is_setting = separator[0] == "=" and not ends_like_code
    if is_setting and name.isupper():
        return not value.startswith(("os.", "process.")) and not re.fullmatch(r"[a-z_.]+[(\[].*", value)
    if values.is_expression(value) or value.startswith("-"):
        return False
    if not values.is_variable(value):
        return True
    if name.isupper() and separator["sign"] == ":" and value.islower() and value == bare["value"]:
        # An environment variable in YAML, unless it is a constant with its type.
        return not values.is_type(value) and _is_line_of_settings(text, name, separator, bare.end())
    if kind is not Kind.PASSWORD or ends_like_code:
        return False
    if not values.could_be_a_chosen_word(value):
        # Words that are joined by underscores are a variable if they repeat the name, as in `password=db_password`.
        is_phrase = "_" in value and value.islower() and _WORD.findall(name)[-1].lower() not in value
        is_unspaced = separator[0] in ("=", ": ") and value == bare["value"]
        return is_phrase and is_unspaced and _is_line_of_settings(text, name, separator, bare.end())
    if is_setting or separator["pair"] or separator["block"]:
        return True
    if separator["prose"]:
        # After `--password`, a word is its value only in a command, where more options or nothing follows.
        return text.startswith(" -", bare.end()) or bool(_LINE_END.match(text, bare.end()))
    return value == bare["value"] and _is_line_of_settings(text, name, separator, bare.end())


def _is_line_of_settings(text: str, name: str, separator: re.Match[str], end: int) -> bool:
    """Tell whether a name and its value have a line to themselves, as in YAML, or one with no indent, as in INI."""
    start = separator.start() - len(name)
    before = text[max(0, start - _LONGEST_NAME) : start]
    if not _LINE_END.match(text, end):
        return False
    if separator["sign"] == ":":
        return bool(_LINE_START.search(before))
    return separator["sign"] == "=" and (not before or before.endswith(("\n", "\\n")))
