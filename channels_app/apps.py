from django.apps import AppConfig
from django.db.models.signals import post_save, pre_save


class ChannelsConfig(AppConfig):
    name = "channels_app"

    def ready(self) -> None:
        from agents.extensions import Extension, register
        from agents.models import Agent
        from channels_app.automations.definitions import automations_that_name
        from channels_app.automations.running import finish_run
        from channels_app.automations.runs import erase_contents
        from channels_app.platforms.console.conversations import PLATFORMS
        from channels_app.platforms.relaying import relay
        from channels_app.platforms.rules import rules_that_name
        from channels_app.website.keys import give_keys
        from channels_app.website.settings import WEBSITE
        from channels_app.website.site import announce_start_or_stop
        from sessions_app.console.channels import channels
        from sessions_app.privacy.erasure import conversations_erased
        from sessions_app.turn.store import appended_outside_turns, headless_turn_finished

        appended_outside_turns.connect(relay)
        channels.append(PLATFORMS)
        shown = (
            f"channels_app.platforms.console.panels.{name}Panel" for name in ("Platforms", "Undelivered", "Senders")
        )
        register(Extension(references=rules_that_name, panels=tuple(shown)))
        headless_turn_finished.connect(finish_run)
        conversations_erased.connect(erase_contents)
        register(
            Extension(references=automations_that_name, panels=("channels_app.automations.panels.AutomationsPanel",))
        )
        pre_save.connect(announce_start_or_stop, Agent)
        post_save.connect(give_keys, Agent)
        names = ("PublicQuota", "ShareLink", "RefusedOrigins", "Website", "Widget", "SigningSecret")
        panels = tuple(f"channels_app.website.panels.{name}Panel" for name in names)
        register(Extension(sections=(WEBSITE,), panels=panels))
