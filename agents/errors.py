"""Why a request was refused, in a form that the console, the REST API and sockets can all show."""

from typing import Any

from django.conf import settings


class Refusal(Exception):
    status = 400
    code = "invalid"

    def __init__(self, message: str, *, code: str = "", fields: dict[str, str] | None = None, **extra: Any) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.fields = fields or {}  # dotted path -> what is wrong there
        self.extra = extra

    def as_json(self) -> dict[str, Any]:
        fields = {"fields": self.fields} if self.fields else {}
        return {"error": {"code": self.code, "message": self.message, **fields, **self.extra}}


class Invalid(Refusal):
    @classmethod
    def field(cls, path: str, problem: str) -> "Invalid":
        return cls(f"{path}: {problem}", fields={path: problem})


class Unauthenticated(Refusal):
    status = 401
    code = "unauthenticated"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too_large"

    @classmethod
    def body(cls) -> "TooLarge":
        return cls(f"The body must be at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes.")


class TooMany(Refusal):
    status = 429
    code = "too_many"


class Unavailable(Refusal):
    status = 503
    code = "unavailable"


class LeaseLost(Exception):
    """The work is another process's now, or gone. Nothing more may be written. It never reaches a caller."""
