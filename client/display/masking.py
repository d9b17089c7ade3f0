"""What an export masks: secrets, and on request the home folders and e-mail addresses too."""

from typing import Any

from ...protocol.secrets.known import KnownSecrets
from ...protocol.secrets.redaction import Redactor, is_encoded_file, merged, named_texts
from .email_addresses import find_addresses
from .home_paths import HomePaths
from .phrases import counted, join_words

_HOME_MASK = "~"
# These quote a message, and may end within an address.
_HEADLINE_FIELDS = ("title", "summary")


class PersonalRedactor(Redactor):
    """A redactor that also masks what names a person. Addresses are numbered, so a reader can tell them apart."""

    def __init__(self) -> None:
        super().__init__()
        self._homes = HomePaths()
        self._known_addresses = KnownSecrets()
        self._address_numbers: dict[str, int] = {}
        self.has_masked_home = False

    @property
    def masked_addresses(self) -> set[str]:
        return set(self._address_numbers)

    def learn(self, value: Any) -> None:
        super().learn(value)
        for text, _name in named_texts(value):
            self._homes.learn(text)
            for start, end in find_addresses(text):
                self._known_addresses.add(text[start:end])

    def redact(self, value: Any, name: str = "") -> Any:
        # The base class comes back here for each key and value within.
        value = super().redact(value, name)
        if not isinstance(value, str) or is_encoded_file(value):
            return value
        return self._without_addresses(self._without_homes(value), name)

    def _without_homes(self, text: str) -> str:
        pieces: list[str] = []
        position = 0
        for start, end in merged(list(self._homes.find(text))):
            pieces += [text[position:start], _HOME_MASK]
            position = end
            self.has_masked_home = True
        return "".join([*pieces, text[position:]])

    def _without_addresses(self, text: str, name: str) -> str:
        spans = list(find_addresses(text))
        if name in _HEADLINE_FIELDS:
            spans += self._known_addresses.find(text)
        pieces: list[str] = []
        position = 0
        for start, end in merged(spans):
            is_cut_short = text.startswith("…", end)
            pieces += [text[position:start], "[EMAIL]" if is_cut_short else self._mask_of(text[start:end])]
            position = end
        return "".join([*pieces, text[position:]])

    def _mask_of(self, address: str) -> str:
        plain_address = address.lower().replace("%40", "@")
        number = self._address_numbers.setdefault(plain_address, len(self._address_numbers) + 1)
        return f"[EMAIL-{number}]"


class MaskTally:
    """How much the redactors of one or more sessions have masked."""

    def __init__(self) -> None:
        self._secrets = 0
        self._addresses: set[str] = set()
        self._has_homes = False

    def add(self, redactor: Redactor | None) -> None:
        if redactor:
            self._secrets += redactor.count
        if isinstance(redactor, PersonalRedactor):
            self._addresses |= redactor.masked_addresses
            self._has_homes |= redactor.has_masked_home

    def phrase(self) -> str:
        """Word it, as in `1 secret and home paths`. It is empty if nothing was masked."""
        kinds: list[str] = []
        if self._secrets:
            kinds.append(counted(self._secrets, "secret"))
        if count := len(self._addresses):
            kinds.append(f"{count:,} e-mail {'address' if count == 1 else 'addresses'}")
        if self._has_homes:
            kinds.append("home paths")
        return join_words(kinds)
