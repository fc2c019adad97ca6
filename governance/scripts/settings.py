"""A script and its limits, as an operator saves them."""

from typing import Annotated, Literal

from msgspec import Meta

from agents.parsing import Input

MAX_SOURCE_CHARACTERS = 50_000
MIN_SECONDS, MAX_SECONDS = 0.1, 60
MIN_MEMORY_MB, MAX_MEMORY_MB = 8, 512


class Script(Input, kw_only=True):
    language: Literal["python", "javascript"]
    source: Annotated[str, Meta(min_length=1, max_length=MAX_SOURCE_CHARACTERS)]
    timeout_seconds: Annotated[float, Meta(ge=MIN_SECONDS, le=MAX_SECONDS)] = 10.0
    memory_mb: Annotated[int, Meta(ge=MIN_MEMORY_MB, le=MAX_MEMORY_MB)] = 64

    def __post_init__(self) -> None:
        # Browsers send CRLF, and the engines must count lines as the editor does.
        self.source = self.source.replace("\r\n", "\n").replace("\r", "\n")
