import struct

import pytest

from sessiond.state.context.images import EMPTY_FAILURE_NOTE, for_anthropic
from support.images import encoded, image_block, png


def gif(width, height):
    return encoded(b"GIF89a" + struct.pack("<HH", width, height) + bytes(40))


def jpeg(width, height):
    frame = b"\xff\xc0" + struct.pack(">HBHHB", 11, 8, height, width, 1) + b"\x01\x11\x00"
    return encoded(b"\xff\xd8\xff\xe0\x00\x10JFIF\x00" + bytes(9) + frame + bytes(40))


def webp(width, height):
    size = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    return encoded(b"RIFF\x0a\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00" + bytes(4) + size + bytes(40))


def sent(*parts):
    return for_anthropic([{"role": "user", "content": list(parts)}])[0]["content"]


def note(reason):
    return {"type": "text", "text": f"[image left out: {reason}]"}


@pytest.mark.parametrize("make", [png, gif, jpeg, webp])
def test_a_picture_has_the_type_of_its_bytes_and_may_have_8000_pixels(make):
    assert sent(image_block(make(8, 8000), "image/jpg")) == [image_block(make(8, 8000), f"image/{make.__name__}")]
    assert sent(image_block(make(8, 8001)), image_block(make(8001, 8))) == [note("over 8000 pixels")] * 2


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        pytest.param(encoded(b"\x00\x00\x00\x18ftypheic" + bytes(40)), "not JPEG, PNG, GIF or WebP", id="heic"),
        pytest.param(encoded(b"<svg width='1' height='1'/>"), "not JPEG, PNG, GIF or WebP", id="svg"),
        pytest.param("", "not JPEG, PNG, GIF or WebP", id="empty"),
        pytest.param("naïve", "damaged", id="no base64"),
        pytest.param(png()[:12], "damaged", id="cut png"),
        pytest.param(jpeg(1, 1)[:16], "damaged", id="cut jpeg"),
        pytest.param(png() + "A" * 10 * 2**20, "over 10 MB", id="large"),
    ],
)
def test_a_note_stands_in_for_a_refused_picture(data, reason):
    assert sent(image_block(data), image_block(png())) == [note(reason), image_block(png())]


def test_pictures_in_other_shapes():
    wrapped = f"{png()[:20]}\n{png()[20:]}"
    by_file = {"type": "image", "source": {"type": "file", "file_id": "file_1"}, "cache_control": {"type": "ephemeral"}}
    assert sent(
        {"type": "image_url", "image_url": {"url": f"data:image/png;name=a.png;base64,{wrapped}", "detail": "low"}},
        {"type": "input_image", "image_url": "https://example.com/a.png"},
        {"type": "input_image", "image_url": "file:///a.png"},
        by_file,
    ) == [
        image_block(png()),
        {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
        note("not at hand"),
        by_file,
    ]


def test_among_more_than_twenty_pictures_none_is_large():
    small, large, too_many = image_block(png()), image_block(png(1, 2001)), note("too many for one request")
    assert sent(*[small] * 30) == [small] * 30
    assert sent(small, large, *[small] * 20) == [small, too_many, *[small] * 20]
    assert sent(*[small] * 20, large) == [too_many, *[small] * 19, large]


def test_an_empty_failed_result_gets_a_note():
    contents = ["", " \n", [], [{"type": "text", "text": ""}], "no such file", [image_block(png())]]
    results = [{"role": "tool", "content": content, "is_error": True} for content in contents]
    results.append({"role": "tool", "content": ""})
    assert [result["content"] for result in for_anthropic(results)] == [*[EMPTY_FAILURE_NOTE] * 4, *contents[4:], ""]
