import io
import random
import subprocess
import sys

import docx
import pytest
from PIL import Image

from agents.errors import Refusal
from agents.files import reader
from agents.files.reader import read_file
from agents.process.loop import wait_for
from tests.support.files import archive, image, pdf, xlsx

WESTERN = "name,city\nJosé,São Paulo\nZoë,Köln"
CHINESE = "名称,政策\n退货,三十天"
LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<01> <01>]"


def read(data, name="file"):
    return wait_for(read_file(data, name))


def refusal(data, name="file"):
    with pytest.raises(Refusal) as caught:
        read(data, name)
    return caught.value


def word_document():
    document, saved = docx.Document(), io.BytesIO()
    document.add_paragraph("Before")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Hat", "90"), strict=True):
        cell.text = text
    document.add_paragraph("After")
    document.save(saved)
    return saved.getvalue()


DOCUMENTS = {
    "pdf": (pdf("Thirty days"), "wrong.png", "application/pdf", "Thirty days"),
    "docx": (word_document(), "wrong.txt", "wordprocessingml.document", "Before\nHat | 90\nAfter"),
    "xlsx": (xlsx({"A1": "Hat", "B1": 90, "A3": "a,b", "B3": 0.1}), "x", "sheet", '# Stock\nHat,90\n"a,b",0.1'),
    "html": (
        b"<!doctype html><script>x()</script><p>One\n<b>bold</b>er</p><table><tr><td>a<td>b</table><pre>x\ny</pre>",
        "page.txt",
        "text/html",
        "One bolder\na | b\nx\ny",
    ),
    "markdown": (b"# Title\r\n\r\nText\r\n", "a.MD", "text/markdown", "# Title\n\nText"),
    "json": (b'{"a": 1}', "a.json", "application/json", '{"a": 1}'),
    "like a bitmap": (b"BMI,height\n22,180", "a.csv", "text/csv", "BMI,height\n22,180"),
    "coloured log": (b"\x1b[1mok\x08\x07", "a.log", "text/plain", "\x1b[1mok\x08\x07"),
    "claimed image": (b"just words", "photo.jpg", "text/plain", "just words"),
}


@pytest.mark.parametrize(("data", "name", "media_type", "text"), DOCUMENTS.values(), ids=DOCUMENTS)
def test_a_document_is_read_by_its_content(data, name, media_type, text):
    found = read(data, name)
    assert (found.text, found.truncated) == (text, False)
    assert found.media_type.endswith(media_type)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CHINESE, each) for each in ("utf-8", "utf-8-sig", "utf-16", "gbk")),
        (WESTERN, "cp1252"),
        (WESTERN, "utf-16-le"),
    ],
)
def test_text_is_the_same_however_it_was_saved(text, encoding):
    assert read(text.encode(encoding), "a.csv").text == text


def test_an_encoding_that_cannot_be_told_is_named():
    assert "Windows-1252" in refusal("item,price\ntea,£3\n".encode("cp1252")).message


def test_a_long_text_says_that_it_was_cut():
    found = read(b"word " * 500_000)
    assert (len(found.text), found.truncated) == (2_000_000, True)


def test_a_photo_is_turned_upright_scaled_down_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "SecretCamera"
    found = read(image("JPEG", (4000, 2000), exif=exif, comment="SecretNote") + b"<script>", "a.txt")
    assert (found.media_type, found.width, found.height) == ("image/jpeg", 784, 1568)
    assert Image.open(io.BytesIO(found.data)).size == (784, 1568)
    assert b"Secret" not in found.data
    assert b"<script>" not in found.data


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (image("GIF"), (255, 0, 0)),
        (image("WEBP", lossless=True), (255, 0, 0)),
        (image(mode="RGBA", color=(0, 0, 0, 0)), (255, 255, 255)),
        (image(mode="I;16", color=0x8000), (128, 128, 128)),
    ],
    ids=["gif", "webp", "transparent", "16 bits"],
)
def test_other_images_keep_their_look(data, colour):
    found = read(data)
    assert (found.media_type, Image.open(io.BytesIO(found.data)).getpixel((5, 5))) == ("image/png", colour)


REFUSED = {
    "empty": (lambda: b"", "empty_file", "is empty"),
    "blank": (lambda: b" \r\n", "no_text", "no text"),
    "large": (lambda: b"a" * (reader.MAX_FILE_BYTES + 1), "file_too_large", "10 MB"),
    "scan": (lambda: image("PDF"), "no_text", "scan"),
    "locked pdf": (lambda: pdf("Hi", LOCK), "encrypted_file", "password"),
    "locked office": (
        lambda: bytes.fromhex("d0cf11e0a1b11ae1") + "EncryptedPackage".encode("utf-16-le"),
        "encrypted_file",
        "password",
    ),
    "cut pdf": (lambda: pdf("Hi")[:40], "corrupt_file", "damaged"),
    "cut image": (lambda: image(size=(400, 400))[:200], "corrupt_file", "damaged"),
    "cut docx": (lambda: word_document()[:2000], "corrupt_file", "damaged"),
    "zip": (lambda: archive({"a.txt": "a"}), "unsupported_file", "archive"),
    "tiff": (lambda: image("TIFF"), "unsupported_file", "TIF"),
    "noise": (lambda: random.Random(1).randbytes(4000), "unsupported_file", "binary data"),
    "archive bomb": (lambda: archive({"word/document.xml": bytes(101 * 2**20)}), "file_too_complex", "unpacks"),
    "pixel bomb": (lambda: image(mode="1", size=(9000, 9000), color=0), "file_too_complex", "9,000 by 9,000"),
    "cell bomb": (lambda: xlsx({"A1": 1, "XFD1048576": 2}), "file_too_complex", "memory"),
}


@pytest.mark.parametrize(("make", "code", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_file_and_the_cause(make, code, cause):
    refused = refusal(make(), "thing.bin")
    assert refused.code == code
    assert refused.message.startswith("thing.bin ")
    assert cause in refused.message


def test_a_reader_that_hangs_is_ended_and_had_no_secrets(tmp_path, monkeypatch):
    worker = tmp_path / "worker.py"
    monkeypatch.setattr(reader, "_WORKER", str(worker))
    monkeypatch.setenv("RETINUE_SECRET", "x")
    worker.write_text("import os, json; print(json.dumps(dict(type='text', media_type='', text=str(os.environ))))")
    assert "RETINUE" not in read(b"a").text
    worker.write_text("import time; time.sleep(1000)")
    monkeypatch.setattr(reader, "SECONDS", 0.1)
    assert "seconds to read" in refusal(b"a" * 500_000).message


def test_the_server_imports_no_parser():
    parsers = {"PIL", "pypdfium2", "docx", "python_calamine", "selectolax", "filetype", "agents.files.worker"}
    code = "import sys, config.asgi; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "agents.files.reader" in loaded
    assert not parsers & set(loaded)
