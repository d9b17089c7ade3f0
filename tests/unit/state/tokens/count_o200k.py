"""Write o200k_counts.json: the o200k tokenizer's count of the texts in tests/support/texts.py and generated_texts.py.

    PYTHONPATH=tests python tests/unit/state/tokens/count_o200k.py

tiktoken downloads its vocabulary, unless TIKTOKEN_CACHE_DIR names a folder that has it.
"""

import json
import zlib
from pathlib import Path

import tiktoken

from support.generated_texts import GENERATORS, counted_texts
from support.texts import TEXTS


def main():
    encoding = tiktoken.get_encoding("o200k_base")
    texts = {kind: [text] for kind, text in TEXTS.items()} | {kind: counted_texts(kind) for kind in GENERATORS}
    lines = []
    for kind, of_kind in texts.items():
        tokens = [len(encoding.encode_ordinary(text)) for text in of_kind]
        # By the checksum, the test notices a text that has changed since it was counted.
        counted = {"tokens": tokens, "crc32": zlib.crc32("".join(of_kind).encode())}
        lines.append(f'  "{kind}": {json.dumps(counted)}')
    Path(__file__).with_name("o200k_counts.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
