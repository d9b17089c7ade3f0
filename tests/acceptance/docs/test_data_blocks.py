"""The docs' TOML and JSON blocks, and that no block is in a language which nothing tests."""

import json
import tomllib

import pytest

from support import postgres
from support.docs import blocks

TESTED_LANGUAGES = {"python", "sh", "toml", "json", "ts"}
# By language, why its blocks are not run.
EXEMPT_LANGUAGES = {
    "mermaid": "it is a diagram",
    "text": "it is output or a listing",
}
# By page, why its blocks that name no language are not run.
EXEMPT_UNLABELLED = {
    "docs/file-format.md": "it lists the store's files",
}


def test_every_block_is_tested_or_exempt():
    def is_exempt(block):
        if block.language:
            return block.language in EXEMPT_LANGUAGES
        return block.page in EXEMPT_UNLABELLED

    untested = [str(block) for block in blocks() if block.language not in TESTED_LANGUAGES and not is_exempt(block)]
    assert not untested, f"label these as one of {sorted(TESTED_LANGUAGES)}, or exempt them with a reason"
    assert {block.language for block in blocks()} >= TESTED_LANGUAGES


@pytest.mark.parametrize("block", blocks("toml"), ids=str)
def test_a_toml_block_is_a_config_file_that_the_daemon_takes(scratch, block):
    scratch.store.mkdir(0o700)
    written = tomllib.loads(block.code)
    code = block.code
    if "postgres_url" in written:
        code = code.replace(written["postgres_url"], postgres.url_of(scratch.store))
    (scratch.store / "config.toml").write_text(code, encoding="utf-8")
    # A block that turns embeddings on must download nothing.
    scratch.env["HF_HUB_OFFLINE"] = "1"
    scratch.start()
    config = scratch.call("daemon.config")
    written.pop("price", None)
    rules = [set(rule) - {"key", "agent"} for rule in written.pop("rule", [])]
    assert [set(rule["settings"]) for rule in config["rules"]] == rules
    assert {setting["name"] for setting in config["settings"] if setting["source"] == "config.toml"} >= set(written)


@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_a_json_block_parses(block):
    json.loads(block.code)
