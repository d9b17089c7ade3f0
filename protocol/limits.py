"""Sizes that both ends rely on."""

MIB = 1 << 20

REQUEST_BYTES = 64 * MIB
NESTING = 100
KEY_CHARACTERS = 16_384
TITLE_CHARACTERS = 500

# A page of a log ends after this much text and says `more`.
PAGE_BYTES = 32 * MIB
# A subscriber that leaves this much unread is disconnected.
SUBSCRIBER_BACKLOG_BYTES = 16 * MIB

EXPORT_FORMAT = "sessiond/1"
