from django.apps import AppConfig


class GovernanceConfig(AppConfig):
    name = "governance"

    def ready(self) -> None:
        from agents.extensions import Extension, register
        from governance.guardrails.settings import GUARDRAILS
        from governance.preprocessor.settings import PREPROCESSOR, refuse_syntax_errors
        from governance.tool_policy import TOOLS

        register(Extension(sections=(GUARDRAILS, TOOLS)))
        register(Extension(sections=(PREPROCESSOR,), before_publish=refuse_syntax_errors))
