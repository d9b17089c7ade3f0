"""Sizes that the daemon and its clients both rely on."""

MIB = 1 << 20

REQUEST_BYTES = 64 * MIB
NESTING = 100
# In a request, counting the names of fields. Parsing holds up every thread, for a time in proportion to this.
JSON_VALUES = 500_000
KEY_CHARACTERS = 16_384
TITLE_CHARACTERS = 500
# A name of an agent, a model, a setting or a field, and text with a fixed form, such as a time.
NAME_CHARACTERS = 1000
PATH_CHARACTERS = 4096
# A record, a query, or the value of a setting.
TEXT_CHARACTERS = 65_536
# What may be a whole prompt.
PROMPT_CHARACTERS = 1_000_000
# Messages, spans or sessions in one request.
LIST_ITEMS = 100_000
# The fields of a message, or the variables of an environment.
MAP_ITEMS = 10_000
ERROR_CHARACTERS = 2000
CONFIG_BYTES = MIB
RULES = 1000

# A page of a log ends after this much text and says `more`.
PAGE_BYTES = 32 * MIB
# The memory that a context's messages may take beside their text.
CONTEXT_BULK_BYTES = 128 * MIB
# A subscriber that leaves this much unread, and reads nothing for so long, is disconnected.
UNREAD_BYTES = 16 * MIB
UNREAD_SECONDS = 10
CONNECTIONS = 4096
# For all connections together: requests that are being received or carried out, and output that is not read yet.
PENDING_REQUEST_BYTES = 256 * MIB
PENDING_REPLY_BYTES = 256 * MIB
# A request up to this size is never refused for memory, so that a busy daemon can still be asked for its status.
SMALL_REQUEST_BYTES = 1 << 14

# The longest line of a log or an imported file. Escapes can double what a request held.
LINE_BYTES = 2 * REQUEST_BYTES + MIB
# In one record of a file, which may be a whole conversation.
RECORD_VALUES = 2_000_000
# In a line of one of our logs, which has a record, the tool arguments that were parsed from it, and fields of its own.
LOG_LINE_VALUES = 3_000_000
# What an import takes from a pipe, which it has to copy to a temporary file.
PIPED_BYTES = 1024 * MIB
# What a pull takes of one session, which it has to copy to a temporary file too.
PULLED_BYTES = 8192 * MIB
# A compressed file may unpack to this much, or to so many times its size if that is more.
UNPACKED_BYTES = 2048 * MIB
UNPACKED_RATIO = 200

EXPORT_FORMAT = "sessiond/1"
