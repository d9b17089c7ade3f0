"""Small PDFs and sounds, in base64."""

import base64
import io
import random
import wave

import pypdf


def encoded(content):
    return base64.b64encode(content).decode()


def pdf(pages, attached_bytes=0):
    writer = pypdf.PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(600, 800)
    writer.add_attachment("scan", random.Random(0).randbytes(attached_bytes))
    file = io.BytesIO()
    writer.write(file)
    return encoded(file.getvalue())


def wav(seconds, rate=16_000):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(random.Random(0).randbytes(2 * rate * seconds))
    return encoded(file.getvalue())


def mp3(seconds):
    """Silence at 128 kbit/s and 48 kHz, where a frame has 384 bytes and lasts 24 ms."""
    frame = b"\xff\xfb\x94\x00".ljust(384, b"\0")
    return encoded(frame * (seconds * 1000 // 24))
