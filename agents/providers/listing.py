"""A provider's list of models. The vendors' lists differ only in the names of their fields."""

from collections.abc import Mapping
from typing import Any

from agents.providers.client import ListedModel
from agents.providers.failures import Failures
from agents.providers.http import fetch_json

_CONTEXT_FIELDS = (
    "context_length",
    "context_window",
    "max_context_length",
    "max_model_len",
    "max_input_tokens",
    "inputTokenLimit",
)


async def list_models(url: str, headers: Mapping[str, str], failures: Failures) -> list[ListedModel]:
    answer = await fetch_json(url, headers, dict[str, Any] | list[Any], failures)
    if isinstance(answer, dict) and not answer.keys() & {"data", "models"}:
        raise failures.refused(answer)
    entries = answer if isinstance(answer, list) else answer.get("data") or answer.get("models")
    listed = [_listed(entry) for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    return sorted({model.id: model for model in listed if model}.values(), key=lambda model: model.id)


def _listed(entry: dict[str, Any]) -> ListedModel | None:
    name = entry.get("id") or entry.get("slug") or str(entry.get("name", "")).removeprefix("models/")
    if not name or "generateContent" not in str(entry.get("supportedGenerationMethods", "generateContent")):
        return None
    lengths = (length for length in map(entry.get, _CONTEXT_FIELDS) if isinstance(length, int) and length >= 512)
    return ListedModel(str(name), next(lengths, None))
