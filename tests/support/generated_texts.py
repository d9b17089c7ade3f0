"""Generators of what tools print and no language has.

Each takes a `random.Random`, draws a layout, and gives a function that makes a line or an item in that layout.
After a change, run tests/unit/state/tokens/count_o200k.py.
"""

import base64
import json
import random
import string
import urllib.parse
import uuid

_WORDS = (
    "id name total setosa versicolor ok failed NaN None True null pending eu-west kworker nginx Tue Sep GET ERROR"
    " rwxr precision recall Jakarta Okonkwo qty sku ttl px"
).split()
_SEPARATORS = ("", " ", " ", "  ", "\n", "\r\n", "\t", ",", ", ", ";", "|", " | ", "-", "/", ".", ":", "_", '","')
# The first and last code points of each.
_ALPHABETS = (
    *((0xC0, 0xFF), (0x100, 0x24F), (0x391, 0x3C9), (0x430, 0x44F), (0x410, 0x44F), (0x561, 0x586), (0x5D0, 0x5EA)),
    *((0x627, 0x64A), (0x905, 0x94D), (0x985, 0x9CD), (0xB85, 0xBCD), (0xE01, 0xE3A), (0x10D0, 0x10F0)),
    *((0x1EA0, 0x1EF9), (0x3041, 0x3093), (0x30A1, 0x30F6), (0x4E00, 0x4FFF), (0x4E00, 0x9FFF), (0xAC00, 0xD7A3)),
)
_RARE_SCRIPTS = (
    *((0x700, 0x7FF), (0xF00, 0xFDA), (0x1100, 0x11FF), (0x1200, 0x137C), (0x13A0, 0x13F4), (0x1400, 0x167F)),
    *((0x16A0, 0x16EA), (0x1800, 0x18AA), (0x2D30, 0x2D67), (0x3400, 0x4DBF), (0xA000, 0xA48C), (0xE000, 0xF8FF)),
    *((0x10330, 0x1034A), (0x12000, 0x12399), (0x13000, 0x1342E), (0x1D400, 0x1D7FF), (0x20000, 0x2A6DF)),
)
_SYMBOLS = (
    *((0xA0, 0xBF), (0x300, 0x36F), (0x660, 0x669), (0x2000, 0x206F), (0x2190, 0x22FF), (0x2500, 0x259F)),
    *((0x2600, 0x27BF), (0x2800, 0x28FF), (0x3000, 0x303F), (0xFF01, 0xFF9F)),
)


def _some(chance, alphabet, most, least=1):
    return "".join(chance.choices(alphabet, k=chance.randint(least, most)))


def _characters(chance, ranges):
    first, last = chance.choice(ranges)
    return [chr(code) for code in range(first, last + 1)]


def _items(chance, make):
    """A maker of items with one separator after each."""
    separator = chance.choice(_SEPARATORS)
    return lambda: make() + separator


def _strings(chance, alphabet):
    most = chance.choice([1, 3, 8, 40])
    return _items(chance, lambda: _some(chance, alphabet, most))


def _cell(chance):
    """A maker of the values of one column."""
    digits = chance.choice([1, 1, 2, 4, 7])
    labels = chance.sample(_WORDS, 3)
    return chance.choice(
        [
            lambda: str(chance.randrange(10)),
            lambda: str(chance.randrange(10**digits)),
            lambda: str(chance.randrange(-9, 10)),
            lambda: f"{chance.gauss(0, 3):.{digits}f}",
            lambda: f"{chance.gauss(0, 1):.{digits}e}",
            lambda: f"{chance.randrange(10**digits):,}",
            lambda: f"{chance.randrange(100)}%",
            lambda: f"{chance.randrange(10)}.",
            lambda: f"{chance.randrange(24):02}:{chance.randrange(60):02}",
            lambda: chance.choice(labels),
            lambda: chance.choice("xo.-#YN"),
        ]
    )


def _row(chance, opening, separator, closing):
    cells = [_cell(chance) for _ in range(chance.choice([1, 1, 5]))] * chance.randint(1, 8)
    width = chance.choice([0, 2, 3, 4, 6, 12])
    align = chance.choice([str.rjust, str.rjust, str.ljust, str.center])
    return lambda: opening + separator.join(align(cell(), width) for cell in cells) + closing


def aligned_table(chance):
    return _row(chance, "", chance.choice([" ", "  "]), "\n")


def matrix(chance):
    return _row(chance, *chance.choice([(" [", " ", "]\n"), ("       [", ", ", "],\n"), ("(", ",", "),")]))


def delimited_table(chance):
    return _row(chance, "", chance.choice([",", ";", "\t", "\t\t", "|", " & "]), chance.choice(["\n", "\r\n"]))


def ruled_table(chance):
    bar, rule = chance.choice([("|", "+-"), ("|", "|="), ("│", "┼─"), ("┃", "╋━"), ("║", "╬═")])
    row = _row(chance, f"{bar} ", f" {bar} ", f" {bar}\n")
    line = (rule[0] + rule[1] * chance.randint(1, 14)) * 5 + "\n"
    return lambda: row() + (line if chance.random() < 0.3 else "")


def dump(chance):
    """As od, xxd and hexdump print bytes."""
    pool = chance.choice([range(256), range(32, 127), b"\0\0\0\0\1\xff", b"etaoin shrdlu\n"])
    escapes = {0: "\\0", 9: "\\t", 10: "\\n"}
    show = chance.choice(
        [
            lambda byte: escapes.get(byte, chr(byte) if 32 <= byte < 127 else f"{byte:03o}").rjust(4),
            lambda byte: f" {byte:02x}",
            lambda byte: f" {byte:02X}",
            lambda byte: f"{byte:4}",
            lambda byte: f" {byte:08b}",
            lambda byte: f" 0x{byte:02x},",
        ]
    )
    has_margin = chance.random() < 0.5

    def line():
        data = chance.choices(pool, k=16)
        margin = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in data)
        return f"{chance.randrange(1 << 16):07o}{''.join(map(show, data))}{f'  |{margin}|' if has_margin else ''}\n"

    return line


def encoded_bytes(chance):
    encode = chance.choice([base64.b64encode, base64.urlsafe_b64encode, base64.b32encode, base64.b85encode])
    pool = chance.choice([range(256), range(256), b"\0\0\0\1", b"etaoin shrdlu"])
    return _items(chance, lambda: encode(bytes(chance.choices(pool, k=57))).decode())


def hexadecimal(chance):
    size = chance.choice([1, 2, 4, 20])
    case = chance.choice([str.lower, str.upper])
    make = chance.choice([lambda: chance.randbytes(size).hex(), lambda: str(uuid.UUID(int=chance.getrandbits(128)))])
    return _items(chance, lambda: case(make()))


def escapes(chance):
    alphabet = _characters(chance, _ALPHABETS)
    escape = chance.choice([json.dumps, urllib.parse.quote, lambda text: repr(text.encode())])
    return _items(chance, lambda: escape(_some(chance, alphabet, 9)))


def json_records(chance):
    cells = {name: _cell(chance) for name in chance.sample(_WORDS, 3)}
    layout = chance.choice([{}, {"indent": 1}, {"indent": 4}, {"indent": "\t"}, {"separators": (",", ":")}])
    return lambda: json.dumps({name: [cell(), chance.randrange(10)] for name, cell in cells.items()}, **layout)


def terminal_output(chance):
    cell = _cell(chance)
    ending = chance.choice(["\x1b[0m ", "\r", "\x1b[K\n", "\b\b"])
    return lambda: f"\x1b[{chance.randrange(30, 48)}m{cell()}{ending}"


def latin_letters(chance):
    letters = (string.ascii_lowercase, string.ascii_uppercase, string.ascii_letters, "ACGT", "acgt", "etaoinsr")
    return _strings(chance, chance.choice(letters))


def punctuation(chance):
    return _strings(chance, chance.sample(string.punctuation, chance.choice([1, 2, 3, 8, 32])))


def any_ascii(chance):
    return _strings(chance, chance.sample([chr(code) for code in range(128)], chance.choice([3, 6, 20, 128])))


def whitespace(chance):
    blanks = chance.sample([" ", " ", "\t", "\n", "\r", "\r\n", "\f", "\xa0", "\u3000"], chance.randint(1, 3))
    most = chance.choice([1, 3, 20, 200])
    mark = chance.choice(["", "", "a", "7", ".", "the", "é"])
    return lambda: chance.choice(blanks) * chance.randint(1, most) + (mark if chance.random() < 0.5 else "")


def other_letters(chance):
    return _strings(chance, _characters(chance, _ALPHABETS))


def rare_script(chance):
    return _strings(chance, _characters(chance, _RARE_SCRIPTS))


def symbols(chance):
    return _strings(chance, _characters(chance, _SYMBOLS))


def emoji_runs(chance):
    faces = _characters(chance, [(0x1F300, 0x1F64F), (0x1F600, 0x1F60F), (0x1F900, 0x1FAFF), (0x1F1E6, 0x1F1FF)])
    joiner = chance.choice(["", "", "\u200d", "\ufe0f", "\U0001f3fd"])
    return _strings(chance, [face + joiner for face in faces])


def mixed_scripts(chance):
    others = chance.sample(_characters(chance, _ALPHABETS + _SYMBOLS), chance.choice([1, 3, 10]))
    most = chance.choice([1, 2, 6])
    return _items(chance, lambda: _some(chance, string.ascii_lowercase, most) + chance.choice(others))


def wrong_encoding(chance):
    encoding = chance.choice(["latin-1", "cp1251", "cp437", "utf-8", "utf-16-le"])
    return lambda: chance.randbytes(40).decode(encoding, "replace")


def repeat(chance):
    """One short string, over and over."""
    alphabets = (string.ascii_lowercase, "etaoinsr", string.ascii_letters, string.punctuation, string.printable[:95])
    alphabet = chance.choice([*alphabets, _characters(chance, _ALPHABETS), _characters(chance, _ALPHABETS)])
    item = _some(chance, alphabet, 9)
    return _items(chance, lambda: item)


GENERATORS = {
    generator.__name__: generator
    for generator in (
        *(aligned_table, matrix, delimited_table, ruled_table, dump, encoded_bytes, hexadecimal, escapes),
        *(json_records, terminal_output, latin_letters, punctuation, any_ascii, whitespace, other_letters),
        *(rare_script, symbols, emoji_runs, mixed_scripts, wrong_encoding, repeat),
    )
}


def generate(kind, seed, length=1500):
    """A text of this kind and length, which is the same for the same seed."""
    make = GENERATORS[kind](random.Random(f"{kind} {seed}"))
    text = ""
    while len(text) < length:
        text += make()
    return text[:length]


def counted_texts(kind):
    """The texts of this kind whose counts are checked in."""
    return [generate(kind, seed) for seed in range(12)]
