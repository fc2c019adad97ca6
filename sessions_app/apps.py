from typing import Any

from django.apps import AppConfig


class SessionsConfig(AppConfig):
    name = "sessions_app"
    verbose_name = "Conversations"

    def ready(self) -> None:
        from agents.extensions import Extension, register
        from agents.members.actions import member_leaving
        from agents.people.access import access_changed
        from sessions_app.attachments.uploads import erase_uploads_of
        from sessions_app.conversations import erase_conversations
        from sessions_app.handoff.settings import HANDOFF
        from sessions_app.live.hub import hub
        from sessions_app.live.signals import Reauthorize
        from sessions_app.privacy.erasure import erase_leaving_member, participant_erased
        from sessions_app.privacy.retention import RETENTION, refuse_shortening_in_passing

        def reauthorize(participant: str, agent_id: str, **signal: Any) -> None:
            hub.announce(Reauthorize(participant, agent_id))

        access_changed.connect(reauthorize, weak=False)
        member_leaving.connect(erase_leaving_member)
        participant_erased.connect(erase_uploads_of)
        panels = ("sessions_app.panels.ToolsPanel", "sessions_app.console.recent.RecentConversationsPanel")
        register(Extension(sections=(HANDOFF,), erase=erase_conversations, panels=panels))
        register(Extension(panels=("sessions_app.handoff.panel.HandoffPanel",)))
        register(Extension(panels=("sessions_app.preprocessor_panel.PreprocessorPanel",)))
        privacy = ("sessions_app.privacy.panels.PrivacyPanel", "sessions_app.privacy.panels.RetentionPanel")
        register(Extension(sections=(RETENTION,), validate=refuse_shortening_in_passing, panels=privacy))
        console = "sessions_app.console.guardrails"
        register(Extension(panels=(f"{console}.GuardrailsPanel", f"{console}.PromptPanel")))
