"""Serves a stranger's file so that no browser runs it as a page."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from sessions_app.models import Attachment


def download_headers(attachment: Attachment) -> dict[str, str]:
    # An image is one that we wrote, and keeps its type so that an <img> can show it.
    is_image = attachment.media_type.startswith("image/")
    return {
        "content-type": attachment.media_type if is_image else "application/octet-stream",
        "content-length": str(attachment.size),
        "content-disposition": content_disposition_header(True, attachment.name) or "attachment",
        "content-security-policy": "default-src 'none'; sandbox",
        "x-content-type-options": "nosniff",
        "cache-control": "no-store",
    }


def download(attachment: Attachment) -> HttpResponse:
    return HttpResponse(bytes(attachment.data), headers=download_headers(attachment))
