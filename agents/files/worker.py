"""The program that reads one file: its bytes on standard input, one JSON answer back.

It is started by its path and imports nothing of Retinue's. Each format's library is loaded only for that format.
"""

import base64
import csv
import io
import json
import os
import re
import resource
import sys
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

MEMORY_BYTES = 2**30
MAX_CHARACTERS = 2_000_000
MAX_UNPACKED_BYTES = 100 * 2**20
MAX_PIXELS = 52_000_000
MAX_SIDE = 1568  # providers scale down whatever is larger
MAX_PNG_BYTES = 2**20

_OFFICE = "application/vnd.openxmlformats-officedocument"
_IMAGE_FORMATS = {
    "image/png": "PNG",
    "image/apng": "PNG",
    "image/jpeg": "JPEG",
    "image/webp": "WEBP",
    "image/gif": "GIF",
}
_TEXT_TYPES = {"md": "text/markdown", "markdown": "text/markdown", "csv": "text/csv", "json": "application/json"}
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949", "cp874", "mac-roman"),
    *(f"cp{page}" for page in range(1250, 1258)),
]
_SUPPORTED = "Send text, Markdown, HTML, CSV, JSON, PDF, DOCX, XLSX, PNG, JPEG, WebP or GIF."
_OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_BINARY = re.compile("[\0-\x08\x0e-\x19]")
_UNSTORABLE = re.compile("[\0\ud800-\udfff\ufffe]")
_HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype\s+html|html)\b", re.IGNORECASE)
_BREAK = "\u2028"  # in HTML, a newline is only a space
_HTML_BLOCKS = "p, div, li, tr, br, h1, h2, h3, h4, h5, h6, title, dt, dd, section, article, blockquote, caption"

Answer = dict[str, Any]


class Refused(Exception):
    """A code, and the rest of a sentence that begins with the file's name."""


def encrypted() -> Refused:
    return Refused("encrypted_file", "is protected by a password. Send a copy without one.")


def unsupported(kind: str) -> Refused:
    return Refused("unsupported_file", f"is {kind}, which cannot be read. {_SUPPORTED}")


def read(data: bytes, extension: str) -> Answer:
    import filetype

    kind = filetype.guess(data)
    if data.startswith(b"%PDF-"):
        return as_text("application/pdf", pdf_pages(data), "It may be a scan: send its pages as images.")
    if data.startswith(b"PK\x03\x04"):
        return read_archive(data)
    if data.startswith(_OLD_OFFICE):
        raise encrypted() if "EncryptedPackage".encode("utf-16-le") in data else unsupported("in an old Office format")
    # Some signatures are a few letters that a text may begin with, such as the BM of "BMI,height".
    if kind and (b"\0" in data or kind.extension == "rtf") and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        if kind.mime in _IMAGE_FORMATS:
            return read_image(data, _IMAGE_FORMATS[kind.mime])
        raise unsupported(f"of the type {kind.extension.upper()}")
    text = decode(data)
    if _HTML_START.match(text) or extension in ("html", "htm"):
        return as_text("text/html", html_lines(text))
    return as_text(_TEXT_TYPES.get(extension, "text/plain"), [text])


def as_text(media_type: str, parts: Iterable[str], hint: str = "") -> Answer:
    kept, length = [], 0
    for part in parts:
        kept.append(part)
        length += len(part) + 1
        if length > MAX_CHARACTERS + 1:
            break
    text = _UNSTORABLE.sub("", re.sub(r"\r\n?", "\n", "\n".join(kept))).strip("\n").rstrip()
    if not text:
        raise Refused("no_text", f"has no text in it. {hint}".strip())
    truncated = length > MAX_CHARACTERS + 1
    return {"type": "text", "media_type": media_type, "text": text[:MAX_CHARACTERS], "truncated": truncated}


def decode(data: bytes) -> str:
    if b"\0" not in data:  # UTF-16 can pass for UTF-8
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    import chardet

    guesses = chardet.detect_all(data, ignore_threshold=True, max_bytes=len(data), include_encodings=_ENCODINGS)
    encoding = guesses[0]["encoding"]
    if encoding is None or _BINARY.search(text := data.decode(encoding, errors="replace")):
        raise unsupported("binary data of no known type, or text with NUL or control bytes in it")
    # A few accents in a table say little. Most such files are Western, so any other guess must be well ahead of that.
    close = {guess["encoding"] for guess in guesses if guess["confidence"] > 0.7 * guesses[0]["confidence"]}
    if "Windows-1252" in close and data.decode("cp1252", errors="replace") != text:
        raise Refused("unclear_encoding", f"may be in {encoding} or in Windows-1252. Save it as UTF-8.")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise Refused(
            "unclear_encoding", f"is not valid {encoding} at byte {error.start:,}. Save it as UTF-8."
        ) from None


def html_lines(text: str) -> Iterator[str]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(text)
    page.strip_tags(["script", "style", "template", "svg"])
    for block in page.css("pre"):
        block.replace_with(f"{_BREAK}{block.text()}{_BREAK}".replace("\n", _BREAK))
    for block in page.css(_HTML_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    for cell in page.css("td + td, td + th, th + td, th + th"):
        cell.insert_before(" | ")
    return filter(None, (" ".join(line.split()) for line in page.text().split(_BREAK)))


def pdf_pages(data: bytes) -> Iterator[str]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise encrypted() from None
        raise
    for page in document:
        yield page.get_textpage().get_text_range().strip() + "\n"
        page.close()


def read_archive(data: bytes) -> Answer:
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise Refused("file_too_complex", f"unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB.")
    names = {member.filename for member in members}
    if any(re.fullmatch(r"word/document\d*\.xml", name) for name in names):
        return as_text(f"{_OFFICE}.wordprocessingml.document", docx_lines(data))
    if "xl/workbook.xml" in names:
        return as_text(f"{_OFFICE}.spreadsheetml.sheet", xlsx_lines(data))
    raise unsupported("an archive, or a kind of document")


def docx_lines(data: bytes) -> Iterator[str]:
    import docx

    def words(paragraph: Any) -> str:
        # Not the library's own text, which leaves out tracked insertions and the fields of a form.
        return "".join(run.text for run in paragraph.xpath(".//w:r[not(ancestor::w:moveFrom)]"))

    body = docx.Document(io.BytesIO(data)).element.body
    for block in body.xpath("(.//w:p | .//w:tr)[not(ancestor::w:p or ancestor::w:tr)]"):
        if block.tag.endswith("}p"):
            yield words(block)
        else:
            cells = block.xpath("./w:tc | ./w:sdt/w:sdtContent/w:tc")
            yield " | ".join(" ".join(map(words, cell.xpath(".//w:p"))) for cell in cells)


def xlsx_lines(data: bytes) -> Iterator[str]:
    from python_calamine import CalamineError, CalamineWorkbook

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for name in workbook.sheet_names:
        table = io.StringIO()
        try:
            rows = workbook.get_sheet_by_name(name).to_python()
        except CalamineError as error:
            raise (MemoryError if "Cell limit" in str(error) else error) from None
        for row in rows:
            if any(cell != "" for cell in row):
                csv.writer(table).writerow(f"{cell:.15g}" if isinstance(cell, float) else cell for cell in row)
        if table.tell():
            yield f"# {name}\n{table.getvalue()}"


def read_image(data: bytes, image_format: str) -> Answer:
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None  # checked here, to name the size
    opened = Image.open(io.BytesIO(data), formats=[image_format])
    if opened.width * opened.height > MAX_PIXELS:
        size = f"{opened.width:,} by {opened.height:,} pixels"
        raise Refused("file_too_complex", f"is {size}. An image may have {MAX_PIXELS // 10**6} megapixels.")
    opened.draft("RGB", (MAX_SIDE, MAX_SIDE))
    # Converting would clip 16 bits to white.
    upright = ImageOps.exif_transpose(opened.point(lambda level: level / 256) if opened.mode == "I;16" else opened)
    upright = upright.convert("RGBA")
    upright.thumbnail((MAX_SIDE, MAX_SIDE))
    # A new image has no metadata. It is white because models see transparency as black, which hides black text.
    clean = Image.new("RGB", upright.size, "white")
    clean.paste(upright, mask=upright)
    saved, media_type = io.BytesIO(), "image/png"
    if image_format != "JPEG":
        clean.save(saved, "PNG")
    if not 0 < saved.tell() <= MAX_PNG_BYTES:
        saved, media_type = io.BytesIO(), "image/jpeg"
        clean.save(saved, "JPEG", quality=85)
    encoded = base64.b64encode(saved.getvalue()).decode()
    return {"type": "image", "media_type": media_type, "data": encoded, "width": clean.width, "height": clean.height}


def main(extension: str, seconds: str) -> None:
    os.nice(5)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds) + 1))  # also ends an orphan
    if sys.platform == "linux":  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    try:
        answer = read(sys.stdin.buffer.read(), extension)
    except Refused as refusal:
        answer = {"type": "refused", "code": refusal.args[0], "problem": refusal.args[1]}
    except MemoryError:
        answer = {"type": "refused", "code": "file_too_complex", "problem": "needs too much memory to read."}
    except Exception:  # each library has its own, and their messages can quote the file
        answer = {"type": "refused", "code": "corrupt_file", "problem": "is damaged or cut short. Save it again."}
    sys.stdout.buffer.write(json.dumps(answer, ensure_ascii=False).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
