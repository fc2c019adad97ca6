"""Small files of each kind, made in memory, and the calls that attach them."""

import io
import zipfile

from PIL import Image

from tests.support.api import unique


def image(format="PNG", size=(40, 20), color="red", mode="RGB", **options):
    saved = io.BytesIO()
    Image.new(mode, size, color).save(saved, format, **options)
    return saved.getvalue()


def archive(members):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as opened:
        for name, content in members.items():
            opened.writestr(name, content)
    return saved.getvalue()


def pdf(text, trailer=""):
    content = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    font = "<< /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 200] /Contents 4 0 R /Resources {font} >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF".encode()


def xlsx(cells):
    """`cells` maps a place such as B2 to text or a number."""

    def cell(place, value):
        inner = f' t="inlineStr"><is><t>{value}</t></is>' if isinstance(value, str) else f"><v>{value}</v>"
        return f'<c r="{place}"{inner}</c>'

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="r1" Type="{}/{}" Target="{}"/></Relationships>'.format
    sheet = '<sheet name="Stock" r:id="r1"/>'
    row = "".join(cell(*each) for each in cells.items())
    return archive(
        {
            "_rels/.rels": link(kind, "officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook xmlns:r="{kind}"><sheets>{sheet}</sheets></workbook>',
            "xl/_rels/workbook.xml.rels": link(kind, "worksheet", "worksheets/sheet1.xml"),
            "xl/worksheets/sheet1.xml": f"<worksheet><sheetData><row>{row}</row></sheetData></worksheet>",
        }
    )


def upload(api, conversation, data, name="notes.txt"):
    return api.request("POST", f"/api/conversations/{conversation}/attachments", data=data, params={"name": name})


def send(api, conversation, text, *files):
    """Uploads each file, sends them with the text, and gives the `done` event."""
    ids = [upload(api, conversation, data, unique("file")).json()["id"] for data in files]
    return api.post(f"/api/conversations/{conversation}/messages", {"text": text, "attachments": ids})
