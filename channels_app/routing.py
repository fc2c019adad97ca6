"""The WebSocket routes."""

from typing import Any

from django.urls import path, re_path

from channels_app.web.consumer import ChatConsumer, refuse_socket

_chat: Any = ChatConsumer.as_asgi()
_unknown: Any = refuse_socket

websocket_routes: list[Any] = [path("ws/chat/<str:handle>", _chat), re_path("", _unknown)]
