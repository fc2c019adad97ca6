"""What the scan takes out of an agent's texts, for its operators to see."""

from functools import lru_cache

from agents.document import DOCUMENT_FILES
from agents.extensions import InjectionFinding
from agents.patches import Json
from governance.injection.scan import scan

_SCANNED = {"name": "Name", "role": "Role", **DOCUMENT_FILES}
_cached_scan = lru_cache(maxsize=64)(scan)


def findings_in(document: Json) -> list[InjectionFinding]:
    return [
        InjectionFinding(field, title, found.line, found.kind, found.label, found.excerpt)
        for field, title in _SCANNED.items()
        for found in _cached_scan(document[field])
    ]
