"""The pictures that Copilot CLI's prompts and results have, or refer to."""

from collections.abc import Callable

from .....protocol.jsontext import Object
from .....protocol.limits import MIB
from ...fields import as_text
from ...parts import image_part

_KEPT_CHARACTERS = 32 * MIB


class Pictures:
    """The latest of the pictures that a transcript has as records of their own, each before its first use."""

    def __init__(self, require_full_read: Callable[[], None]) -> None:
        self._require_full_read = require_full_read
        # In base64, by id, the one that was used longest ago first.
        self._assets: dict[str, str] = {}
        self._size = 0

    def add_asset(self, asset: Object) -> None:
        if not _is_picture(asset):
            return
        asset_id, data = as_text(asset.get("assetId")), as_text(asset.get("data"))
        self._size += len(data) - len(self._assets.pop(asset_id, ""))
        self._assets[asset_id] = data
        while self._size > _KEPT_CHARACTERS and len(self._assets) > 1:
            self._size -= len(self._assets.pop(next(iter(self._assets))))

    def parts_for(self, attachments: list[Object]) -> list[Object]:
        """A part for each of the attachments that is a picture whose bytes are there."""
        pictures = [
            (attachment["mimeType"], self._data_of(attachment)) for attachment in filter(_is_picture, attachments)
        ]
        return [image_part(media_type, data) for media_type, data in pictures if data]

    def _data_of(self, attachment: Object) -> str:
        asset_id = as_text(attachment.get("assetId"))
        if not asset_id or attachment.get("data"):
            return as_text(attachment.get("data"))
        if asset_id not in self._assets:
            self._require_full_read()
            return ""
        self._assets[asset_id] = self._assets.pop(asset_id)
        return self._assets[asset_id]


def without_pictures(attachments: list[Object]) -> list[Object]:
    """The attachments as they are described, less the bytes that `Pictures` has made parts of."""
    return [
        {name: value for name, value in attachment.items() if name != "data" or not _is_picture(attachment)}
        for attachment in attachments
    ]


def _is_picture(attachment: Object) -> bool:
    return as_text(attachment.get("mimeType")).startswith("image/")
