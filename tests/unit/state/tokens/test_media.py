import base64

import pytest

from sessiond.state.tokens.counter import ESTIMATE, FRAME_TOKENS
from sessiond.state.tokens.media import IMAGE_TOKENS, PAGE_TOKENS, media_tokens
from support.media import encoded, mp3, pdf, wav
from support.talk import user

SHAPES = {
    "anthropic": lambda kind, data: {
        "type": "document",
        "source": {"type": "base64", "media_type": kind, "data": data},
    },
    "openai chat": lambda kind, data: {"type": "file", "file": {"file_data": f"data:{kind};base64,{data}"}},
    "openai responses": lambda kind, data: {"type": "input_file", "file_data": f"data:{kind};base64,{data}"},
    "as a picture": lambda kind, data: {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}},
    "gemini": lambda kind, data: {"inlineData": {"mimeType": kind, "data": data}},
    "gemini in python": lambda kind, data: {"inline_data": {"mime_type": kind, "data": data.replace("+", "-")}},
    "mcp": lambda kind, data: {"type": "resource", "resource": {"uri": "file:///a", "mimeType": kind, "blob": data}},
    "langchain": lambda kind, data: {"type": "file", "base64": data, "mime_type": kind},
    "ai sdk": lambda kind, data: {"type": "file", "data": data, "mediaType": kind},
}


def tokens(part):
    return ESTIMATE.message(user([part])) - FRAME_TOKENS


@pytest.mark.parametrize("shape", SHAPES)
def test_a_file_counts_by_its_pages_or_its_length(shape):
    part = SHAPES[shape]
    assert tokens(part("application/pdf", pdf(1, 200_000))) == PAGE_TOKENS
    assert tokens(part("application/pdf", pdf(12))) == 12 * PAGE_TOKENS
    assert tokens(part("audio/wav", wav(10))) == tokens(part("audio/wav", wav(10, rate=8000))) == 320
    assert tokens(part("audio/mpeg", mp3(6))) == 192
    assert tokens(part("audio/pcm;rate=16000", encoded(bytes(64_000)))) == 64
    assert tokens(part("image/png", encoded(bytes(90_000)))) == IMAGE_TOKENS


def test_a_file_that_names_no_media_type():
    assert media_tokens({"type": "file", "file": {"filename": "a.pdf", "file_data": pdf(2)}}) == 2 * PAGE_TOKENS
    assert media_tokens({"document": {"format": "pdf", "name": "a", "source": {"bytes": pdf(2)}}}) == 2 * PAGE_TOKENS
    assert media_tokens({"type": "input_audio", "input_audio": {"data": wav(2), "format": "wav"}}) == 64
    assert media_tokens({"type": "input_audio", "audio": encoded(bytes(64_000)), "format": "pcm16"}) == 64


def test_a_linked_file_counts_as_a_page_or_a_minute():
    assert tokens({"type": "document", "source": {"type": "url", "url": "https://example.com/a"}}) == PAGE_TOKENS
    assert tokens({"type": "input_file", "file_id": "file-1"}) == PAGE_TOKENS
    assert tokens({"fileData": {"mimeType": "audio/mp3", "fileUri": "gs://a/b"}}) == 60 * 32


def test_a_streamed_wav_counts_by_the_sound_that_it_has():
    content = base64.b64decode(wav(10))
    for claimed_size in (b"\xff\xff\xff\xff", bytes(4)):
        data = encoded(content[:40] + claimed_size + content[44:])
        assert 320 <= tokens({"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}) <= 352


@pytest.mark.parametrize("data", [encoded(bytes(120_000)), "é" * 160_000], ids=["zeros", "no base64"])
def test_a_file_that_cannot_be_read_counts_by_its_size(data):
    assert tokens(SHAPES["anthropic"]("application/pdf", data)) == 3 * PAGE_TOKENS
    assert tokens({"type": "input_audio", "input_audio": {"data": data, "format": "mp3"}}) == 30 * 32


def test_a_document_of_text_or_of_parts_counts_as_what_it_holds():
    text = "The rent is due on the first. " * 1000
    plain = {"type": "document", "source": {"type": "text", "data": text}}
    assert 0 < tokens(plain) - ESTIMATE.text(text) < 50
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA==" * 9000}}
    assert 0 < tokens({"type": "document", "source": {"type": "content", "content": [picture]}}) - IMAGE_TOKENS < 50
    assert tokens(SHAPES["anthropic"]("application/pdf", pdf(1)) | {"context": text}) > PAGE_TOKENS + 7000
