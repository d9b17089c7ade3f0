"""The forms of a session's id."""

import re

# The ids that sessiond makes, and all that a session may have.
OUR_ID = re.compile(r"session-[0-9a-f]{24}")
ANY_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")
