from django.apps import AppConfig


class GovernanceConfig(AppConfig):
    name = "governance"

    def ready(self) -> None:
        from agents.extensions import Extension, register
        from governance.guardrails.settings import GUARDRAILS
        from governance.injection.findings import findings_in
        from governance.preprocessor.settings import PREPROCESSOR
        from governance.tool_policy import TOOLS
        from governance.transparency.settings import TRANSPARENCY

        register(Extension(sections=(GUARDRAILS, TOOLS, PREPROCESSOR)))
        register(Extension(panels=("governance.quota.panels.QuotaMeterPanel", "governance.quota.panels.QuotaPanel")))
        register(Extension(findings=findings_in))
        register(Extension(sections=(TRANSPARENCY,), panels=("governance.transparency.console.TransparencyPanel",)))
