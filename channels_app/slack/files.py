"""Fetches the files that people share. The bot's token goes with the request, so the address is checked first."""

import aiohttp
from yarl import URL

from channels_app.platforms.adapter import Link, PlatformError, RemoteFile
from channels_app.slack.web_api import WebApi

DOWNLOAD_SECONDS = 60
MAX_REDIRECTS = 3

_SLACK_DOMAINS = (".slack.com", ".slack-gov.com")


def may_have_token(address: URL, base_url: str) -> bool:
    if base_url and address.absolute and address.origin() == URL(base_url).origin():
        return True
    return address.scheme == "https" and address.port == 443 and f".{address.raw_host}".endswith(_SLACK_DOMAINS)


async def download(api: WebApi, link: Link, file: RemoteFile, limit: int) -> bytes:
    location = file.reference
    if "/" not in location:
        location = ((await api.call("files.info", file=location)).get("file") or {}).get("url_private") or ""
    address = URL()
    try:
        for _ in range(MAX_REDIRECTS + 1):
            address = address.join(URL(location))
            if not may_have_token(address, link.base_url):
                raise PlatformError("The file is not kept by Slack.", "refused")
            async with api.session.get(
                address,
                headers={"Authorization": f"Bearer {link.credentials['bot_token']}"},
                allow_redirects=False,
                proxy=api.client.proxy,
                timeout=aiohttp.ClientTimeout(total=DOWNLOAD_SECONDS),
            ) as response:
                if not (location := response.headers.get("Location", "")):
                    return await _read(response, file, limit)
    except ValueError:
        raise PlatformError("The file's address is not valid.", "refused") from None
    except (aiohttp.ClientError, OSError) as error:
        raise PlatformError(f"The file could not be fetched from Slack: {type(error).__name__}", "busy") from None
    raise PlatformError("Slack redirected the request for the file too often.", "refused")


async def _read(response: aiohttp.ClientResponse, file: RemoteFile, limit: int) -> bytes:
    if response.status == 429 or response.status >= 500:
        raise PlatformError(f"Slack answered the request for the file with HTTP {response.status}.", "busy")
    sign_in_page = response.content_type == "text/html" and not file.name.lower().endswith((".html", ".htm"))
    if response.status != 200 or sign_in_page:
        raise PlatformError(
            "Slack withheld the file. It was deleted, or the app lacks the scope files:read.", "refused"
        )
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > limit:
            raise PlatformError(f"The file is larger than {limit:,} bytes.", "refused")
    return bytes(content)
