"""Secrets that are known by their own shape, or by their place in a URL, a header or a command."""

import re
from collections.abc import Iterator

from .values import has_letter_and_digit, is_placeholder, is_random

# The start and the end of a piece of text.
Span = tuple[int, int]

_BASE64 = "[A-Za-z0-9+/=]"
_PRIVATE_KEY = re.compile(
    r"-----BEGIN[A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    # Its data must follow, after any headers, or this is only talk of a key.
    rf"(?:(?!-----).){{0,120}}?(?={_BASE64}{{0,40}}?(?:\d|[A-Z]{{3}})){_BASE64}{{16,}}+"
    r"(?:(?:(?!-----).){0,20000}+-----END[A-Z0-9 ]{0,50}-----"
    # One that is cut short goes on while its lines do. They may be numbered, quoted or escaped.
    rf"|(?:(?:\\+[nr]|[^A-Za-z]){{1,24}}?{_BASE64}{{20,}}+)*+(?:(?:\r?\n|\\+n){_BASE64}++(?![^\r\n\\\"…]))?)",
    re.DOTALL,
)
# Each is also matched cut short, as a title or a summary may have it.
_PROVIDERS_KEY = re.compile(
    # It begins a word, or follows an escape or a colour code. The first line rules out most places quickly.
    r"(?<![a-lo-qsu-z])"
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9]m)|(?<=/bot))(?=[\w-]{2}[\w.:-]{7})(?:"
    r"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{6,}|sk-(?=[\w-]{0,40}?(?:[0-9A-Z][^\W_]{5}|[a-z]{20}))[\w-]{10,}"
    r"|[sr]k_(?:live|test)_\w{6,}|(?:github_pat|sb_secret|lsv2_(?:pt|sk)|lin_api|glsa|pcsk)_\w{8,}"
    r"|(?:gh[pousr]|whsec|gsk|do[opr]_v1|shp(?:at|ss|ca))_[A-Za-z0-9]{8,}|(?:hf|npm|r8|sbp|ntn|sk)_[A-Za-z0-9]{20,}"
    r"|(?:gl(?:pat|rt|dt|ptt)|xox[abceprs]|xapp|GOCSPX|AGE-SECRET-KEY|tskey|PMAK|sq0(?:atp|csp))-[\w-]{8,}"
    r"|(?:xai|pplx|tvly|nvapi)-(?=[\w-]{0,40}?[^\W_]{12})[\w-]{24,}|(?:dckr_pat_|hv[sb]\.|sntry[su]_|ATATT3)[\w=-]{20,}"
    r"|pypi-Ag[\w-]{8,}|dapi[0-9a-f]{32}|(?:AKIA|ASIA)[0-9A-Z]{12,}|AIza[\w-]{10,}|ya29\.[\w.-]{10,}"
    r"|SG\.[\w-]{16,64}+\.[\w-]{16,}|\d{8,10}:AA[\w-]{30,}|eyJ[\w-]{8,1000}+\.[\w-]{8,}(?:\.[\w-]*)?"
    r")",
    re.ASCII,
)
_ARGUMENT = (
    r"""\\{0,7}['"]?(?P<secret>(?<=')[^'\n]{3,200}(?=')|(?<=")[^"\\\n]{3,200}(?=\\*")|[^\s'"\\`-][^\s'"\\`]{2,})"""
)
# Any of a command's other arguments.
_OPTIONS = r" (?:[^\s|;&]{1,100}+ ){0,12}?"
# Each pattern begins with a literal, which `re` finds quickly. They are matched against text in lower case.
_PLACES = [
    re.compile(pattern)
    for pattern in (
        r"""://[^\s/:\["']{0,200}+:(?!/|\d+[/?#',])(?P<secret>[^\s"@]{1,200}+(?:@[^\s"'/@,]{0,99}+(?=@)){0,5})@(?!sha256:)""",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/(?P<secret>[\w/]{20,})",
        r"discord(?:app)?\.com/api/webhooks/(?P<secret>[\w/-]{20,})",
        r"""authorization\\{0,7}["']?\]? ?[:=,] ?\\{0,7}["']?(?:basic|token|bearer) (?P<secret>[\w.~+/=-]{12,})""",
        # Base64 that is too short for the pattern above.
        r"""authorization\\{0,7}["']?: ?\\{0,7}["']?basic (?P<secret>[a-z0-9+/]{8}(?![\w=])|[a-z0-9+/]{2,11}=+)""",
        r""":(?P<secret>[^\s:"'@]{3,100}+)@tcp\(""",
        r"""cookie\\{0,7}["']?: ?\\{0,7}["']?(?P<secret>[\w.-]{1,99}=[^\n"'\\]{6,})""",
        r"""identified (?:with \w{1,40} )?by '(?P<secret>[^'\n]{3,200})'""",
        r"""-(?:(?<=\s-)u ?|-user[ =])\\{0,7}['"]?[\w.@-]{1,99}:(?!\d{1,5}\b|//)(?P<secret>[^\s"'\\]{4,})""",
        rf"mysql(?:dump|admin)?{_OPTIONS}-p{_ARGUMENT}",
        rf"sshpass -p ?{_ARGUMENT}",
        rf"login{_OPTIONS}-p {_ARGUMENT}",
        rf"redis-cli{_OPTIONS}-a {_ARGUMENT}",
    )
]
# Here a word may stand as well, so what does must look like a token.
_PLACES_OF_TOKENS = [
    re.compile(pattern)
    for pattern in (
        r"bearer (?P<secret>[\w.~+/=-]{11,}[\w=])",
        r"://(?P<secret>[\w-]{20,200}+):?@",
        r"[?&](?:key|sig|signature|x-(?:amz|goog)-signature)=(?P<secret>[\w%+/=-]{16,})",
    )
]


def find_by_shape(text: str) -> Iterator[Span]:
    """Yield the private keys, and the keys of well-known providers."""
    for pattern in (_PRIVATE_KEY, _PROVIDERS_KEY):
        for match in pattern.finditer(text):
            yield match.span()


def find_by_place(text: str, lowered: str) -> Iterator[Span]:
    """Yield the secrets in URLs, headers and commands. `lowered` is the text in lower case, and as long."""
    for pattern in (*_PLACES, *_PLACES_OF_TOKENS):
        for match in pattern.finditer(lowered):
            start, end = match.span("secret")
            value = text[start:end]
            is_plausible = pattern in _PLACES or has_letter_and_digit(value) or is_random(value)
            if is_plausible and not is_placeholder(value):
                yield start, end
