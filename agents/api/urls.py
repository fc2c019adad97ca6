from django.urls import path

from agents.api import agents, docs, people, providers, records, versions

urlpatterns = [
    path("api/schema", docs.Schema.as_view()),
    path("api/docs", docs.Docs.as_view()),
    path("api/agents", agents.Agents.as_view()),
    path("api/agent-id", agents.AgentId.as_view()),
    path("api/agents/<str:agent>", agents.OneAgent.as_view()),
    path("api/agents/<str:agent>/start", agents.Start.as_view()),
    path("api/agents/<str:agent>/stop", agents.Stop.as_view()),
    path("api/agents/<str:agent>/scale", agents.ScaleAgent.as_view()),
    path("api/agents/<str:agent>/references", agents.References.as_view()),
    path("api/agents/<str:agent>/versions", versions.Versions.as_view()),
    path("api/agents/<str:agent>/versions/<int:number>", versions.OneVersion.as_view()),
    path("api/agents/<str:agent>/versions/<int:number>/compare/<int:other>", versions.Compare.as_view()),
    path("api/agents/<str:agent>/versions/<int:number>/restore", versions.Restore.as_view()),
    path("api/providers", providers.Providers.as_view()),
    path("api/providers/<str:name>", providers.OneProvider.as_view()),
    path("api/providers/<str:name>/models", providers.ProviderModels.as_view()),
    path("api/providers/<str:name>/test", providers.TryModel.as_view()),
    path("api/providers/<str:name>/sign-in", providers.StartSignIn.as_view()),
    path("api/providers/<str:name>/sign-in/poll", providers.PollSignIn.as_view()),
    path("api/provider-kinds", providers.ProviderKinds.as_view()),
    path("api/default-models", providers.DefaultModels.as_view()),
    path("api/me", people.Me.as_view()),
    path("api/operators", people.Operators.as_view()),
    path("api/operators/<path:email>", people.OneOperator.as_view()),  # an email may hold a slash
    path("api/agents/<str:agent>/roles", people.AgentRoles.as_view()),
    path("api/agents/<str:agent>/roles/<path:email>", people.OperatorRoles.as_view()),
    path("api/tokens", people.Tokens.as_view()),
    path("api/tokens/<int:id>", people.OneToken.as_view()),
    path("api/agents/<str:agent>/usage", records.AgentUsage.as_view()),
    path("api/agents/<str:agent>/changes", records.AgentChanges.as_view()),
    path("api/changes", records.Changes.as_view()),
    path("api/notifications", records.Notifications.as_view()),
    path("api/notifications/<int:id>/read", records.MarkRead.as_view()),
]
