"""Adds the users in a CSV file, as spreadsheets, directories and people write one."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from agents.errors import Invalid, TooLarge
from agents.members.actions import MAX_ROWS, RowResult, add_members
from agents.models import Agent, Role
from agents.people.access import Actor, require_role

MAX_BYTES = 2 * 2**20
_MAX_LINES = MAX_ROWS + 500  # with room for titles and repeated headers
ENCODINGS = ("utf_8", "utf_16", "cp1252", "cp1250", "cp1251", "mac_roman", "gb18030", "big5", "cp932", "cp949")
# Told apart reliably. Other single-byte encodings look like cp1252, and have to be named.
_RECOGNIZED = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "gb18030", "big5", "cp932"]

_HEADINGS = {
    "email": "email emails emailaddress emailaddresses mail mailaddress useremail primaryemail workemail emailadresse",
    "display_name": "displayname name fullname",
    "first_name": "firstname givenname",
    "last_name": "lastname surname familyname",
    "password": "password",
    "groups": "groups group",
}
_FIELD_OF = {spelling: field for field, spellings in _HEADINGS.items() for spelling in spellings.split()}
# Not email.utils.parseaddr, which makes an address of text that is none.
_MAILBOX = re.compile(
    r"(?P<name>[^<>]*)<(?:mailto:)?(?P<inside>[^<>]+)>|(?:mailto:)?(?P<bare>[^\s<>,;|@]+@[^\s<>,;|@]+)"
)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


class Line(NamedTuple):
    number: int
    cells: list[str]

    def fits(self, width: int) -> bool:
        return not any(cell.strip() for cell in self.cells[width:])


@dataclass
class Imported:
    results: list[RowResult]  # `row` is the line of the file
    notes: list[str]  # what was assumed or left out


def import_members(agent: Agent, data: bytes | str, *, actor: Actor, encoding: str = "") -> Imported:
    require_role(agent, Role.EDITOR, actor=actor)
    if len(data) > MAX_BYTES:
        raise TooLarge(f"The file must be at most {MAX_BYTES // 2**20} MB.")
    notes: list[str] = []
    lines = _split(data if isinstance(data, str) else _decode(data, encoding, notes))
    columns, width, lines = _find_columns(lines, notes)
    fitting = [line for line in lines if line.fits(width)]
    added = iter(add_members(agent, [_as_row(line, columns) for line in fitting], actor=actor))
    problem = Invalid("This line has more cells than the header. Put quotes around a value that holds the separator.")
    too_wide = RowResult(0, "", "invalid", refusal=problem)
    return Imported([replace(next(added) if line.fits(width) else too_wide, row=line.number) for line in lines], notes)


def _unreadable(problem: str) -> Invalid:
    return Invalid(problem, code="unreadable_file")


def _too_long() -> TooLarge:
    return TooLarge(f"Add at most {MAX_ROWS:,} users at a time. This file has more. Split it.")


def _decode(data: bytes, encoding: str, notes: list[str]) -> str:
    from charset_normalizer import from_bytes

    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise _unreadable("This is a workbook, not a CSV file. Save it as CSV UTF-8.")
    if encoding and encoding not in ENCODINGS:
        raise Invalid.field("encoding", f"Must be one of {', '.join(ENCODINGS)}.")
    # No threshold: a list of addresses and passwords is far messier than the prose that the default expects.
    matches = from_bytes(data, cp_isolation=[encoding] if encoding else _RECOGNIZED, threshold=1000)
    best = next((match for match in matches if "utf_8" in match.could_be_from_charset and b"\0" not in data), None)
    best = best or matches.best()
    if best is None or "\0" in str(best):
        raise _unreadable(f"This is not text in {encoding or 'a known encoding'}. Save it as CSV UTF-8.")
    if not (encoding or str(best).isascii() or any(name.startswith("utf") for name in best.could_be_from_charset)):
        notes.append(f"The file is not Unicode, and was read as {best.encoding}. Check the names that have accents.")
    return str(best)


def _split(text: str) -> list[Line]:
    """By the separator that leaves the most addresses alone in a cell. csv.Sniffer is misled by titles and groups."""

    def fit(lines: list[Line]) -> tuple[int, int]:
        found = [line for line in lines if _address_columns(line) or _is_header(line)]
        return len(found), min((len(line.cells) for line in found), default=0)

    text = text.translate(_INVISIBLE)
    lines = max((_read(text, separator) for separator in ",;\t|"), key=fit)
    if len(lines) > _MAX_LINES:
        raise _too_long()
    for line in lines:
        if any(re.search(r"[\r\n][^\r\n@]*@", cell) for cell in line.cells):
            raise _unreadable(f"A quotation mark on line {line.number} is not closed, and swallows the next line.")
    return lines


def _read(text: str, separator: str) -> list[Line]:
    """Stops past the limit, but leaves that refusal to the caller: a wrong separator can split a quoted cell."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    lines, number = [], 1
    try:
        for cells in reader:
            if len(cells) > MAX_ROWS and sum("@" in cell for cell in cells) > MAX_ROWS:  # all on one line
                raise _too_long()
            if "".join(cells).strip():
                lines.append(Line(number, cells))
                if len(lines) > _MAX_LINES:
                    break
            number = reader.line_num + 1
    except csv.Error as error:
        raise _unreadable(f"Line {number} cannot be read: {error}. Is a quotation mark not closed?") from None
    return lines


def _field(heading: str) -> str | None:
    return _FIELD_OF.get(re.sub(r"[(\[].*|[\W_]", "", heading[:100]).lower())


def _is_header(line: Line) -> bool:
    return "email" in map(_field, line.cells) and not _address_columns(line)


def _address_columns(line: Line) -> list[int]:
    return [index for index, cell in enumerate(line.cells) if "@" in cell and _mailbox(cell)]


def _mailbox(cell: str) -> re.Match[str] | None:
    return _MAILBOX.fullmatch(cell.strip()) if len(cell) < 1000 else None


def _find_columns(lines: list[Line], notes: list[str]) -> tuple[dict[str, int], int, list[Line]]:
    """Each field's column, how many columns there are, and the lines that hold people."""
    first = next((index for index, line in enumerate(lines) if _address_columns(line)), None)
    if first is None:
        raise _unreadable("No cell holds an email address. Separate the columns with commas, semicolons or tabs.")
    headers = [index for index, line in enumerate(lines) if _is_header(line)]
    start = max((index for index in headers if index < first), default=headers[0] if headers else None)
    if skipped := first if start is None else start:
        notes.append(f"Left out what comes before line {lines[skipped].number}.")
    if start is None:
        return _infer_columns(lines[first:])
    header, columns = lines[start], dict[str, int]()
    for index, heading in enumerate(header.cells):
        field = _field(heading)
        if field in columns:
            both = f"{header.cells[columns[field]].strip()!r} and {heading.strip()!r}"
            raise _unreadable(f"On line {header.number}, {both} could both be the {field} column. Remove one.")
        if field:
            columns[field] = index
        elif heading.strip():
            notes.append(f"Left out the column {heading.strip()[:50]!r}.")
    return columns, len(header.cells), [line for line in lines[start + 1 :] if line.cells != header.cells]


def _infer_columns(lines: list[Line]) -> tuple[dict[str, int], int, list[Line]]:
    filled = {index for line in lines for index, cell in enumerate(line.cells) if cell.strip()}
    addresses = Counter(index for line in lines for index in _address_columns(line))
    if len(lines) == 1 and filled == set(addresses):  # copied from an email's To field
        return {"email": 0}, 1, [Line(lines[0].number, [lines[0].cells[index]]) for index in sorted(filled)]
    columns = {"email": addresses.most_common(1)[0][0]}
    for index in sorted(filled - {columns["email"]}):
        values = [cell.strip() for line in lines for cell in line.cells[index : index + 1] if cell.strip()]
        # A password that is taken for a name would be shown to everyone.
        if len(columns) > 1 or not all(map(_could_be_name, values)) or not any(" " in value for value in values):
            raise _unreadable(
                f"No header names an email column, so it is unclear what column {index + 1} holds. Add a first line"
                " that names the columns in their order, from: email, name, password, groups."
            )
        columns["display_name"] = index
    return columns, max(filled) + 1, lines


def _could_be_name(value: str) -> bool:
    return not re.search(r"[\d_@!#$%&*+=?/]", value)


def _as_row(line: Line, columns: dict[str, int]) -> dict[str, Any]:
    cells = {field: line.cells[index] for field, index in columns.items() if index < len(line.cells)}
    email, name = cells.get("email", "").strip(), ""
    if mailbox := _mailbox(email):
        email, name = mailbox["inside"] or mailbox["bare"], (mailbox["name"] or "").strip('" ')
    parts = f"{cells.get('first_name', '')} {cells.get('last_name', '')}"
    return {
        "email": email,
        "display_name": cells.get("display_name", "").strip() or parts.strip() or name,
        "password": cells.get("password", "").strip(),
        "groups": [group.strip() for group in re.split(r"[,;|\n]", cells.get("groups", "")) if group.strip()],
    }
