"""Django finds the console's conversation pages here."""

from django.contrib import admin
from django.urls import URLPattern

from agents.console.records_lists import PagesAdmin
from sessions_app.console.conversation import attachment, cancel, conversation_page
from sessions_app.console.listing import conversation_list
from sessions_app.models import Conversation


@admin.register(Conversation)
class ConversationAdmin(PagesAdmin):
    def routes(self) -> list[URLPattern]:
        return [
            self.route("", conversation_list, "changelist"),
            self.route("<str:conversation_id>/change/", conversation_page, "change"),
            self.route("<str:conversation_id>/cancel/", cancel, "cancel"),
            self.route("<str:conversation_id>/attachments/<str:attachment_id>/", attachment, "attachment"),
        ]
