import subprocess
import sys

PROGRAM = """
import logging
from sessiond.daemon.runtime.systemd import set_up_logging
set_up_logging({})
text = "a\\nForged \\x1b[2J"
logging.error("cannot read %s", text, exc_info=ValueError(text))
"""


def test_neither_a_message_nor_its_traceback_forges_a_line():
    log = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True).stderr
    assert log.endswith(" ERROR cannot read a\\nForged \\x1b[2J\n    ValueError: a\n    Forged \\x1b[2J\n")
