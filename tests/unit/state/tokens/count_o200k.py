"""Write o200k_counts.json: the o200k tokenizer's count of each text in tests/support/texts.py.

    PYTHONPATH=tests python tests/unit/state/tokens/count_o200k.py

tiktoken downloads its vocabulary, unless TIKTOKEN_CACHE_DIR names a folder that has it.
"""

import json
import zlib
from pathlib import Path

import tiktoken

from support.texts import TEXTS


def main():
    encoding = tiktoken.get_encoding("o200k_base")
    # By the checksum, the test notices a text that has changed since it was counted.
    counts = {
        kind: {"tokens": len(encoding.encode_ordinary(text)), "crc32": zlib.crc32(text.encode())}
        for kind, text in TEXTS.items()
    }
    Path(__file__).with_name("o200k_counts.json").write_text(json.dumps(counts, indent=2) + "\n")


if __name__ == "__main__":
    main()
