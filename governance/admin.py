"""Django finds the console's governance pages here."""

from django.contrib import admin
from django.urls import URLPattern

from agents.console.records_lists import PagesAdmin
from agents.people.access import Actor
from governance.models import TransparencySettings
from governance.transparency.console import settings_page


@admin.register(TransparencySettings)
class TransparencyAdmin(PagesAdmin):
    def allows(self, actor: Actor) -> bool:
        return actor.is_administrator

    def routes(self) -> list[URLPattern]:
        return [self.route("", settings_page, "changelist")]
