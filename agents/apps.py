from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents.extensions import Extension, register
        from agents.members.admission import ADMISSION, check_admission

        panels = ("agents.members.panels.UsersPanel", "agents.members.panels.AdmissionPanel")
        register(Extension(sections=(ADMISSION,), validate=check_admission, panels=panels))
