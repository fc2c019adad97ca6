from django.urls import path

from channels_app.api import attachments, conversations, streamed

urlpatterns = [
    path("api/agents/<str:agent>/conversations", conversations.AgentConversations.as_view()),
    path("api/conversations", conversations.Conversations.as_view()),
    path("api/conversations/<str:id>", conversations.OneConversation.as_view()),
    path("api/conversations/<str:id>/messages", conversations.Messages.as_view()),
    path("api/conversations/<str:id>/events", conversations.Events.as_view()),
    path("api/conversations/<str:id>/cancel", conversations.Cancel.as_view()),
    path("api/conversations/<str:id>/disclosure", conversations.ReportDisclosure.as_view()),
    path("api/conversations/<str:id>/attachments", attachments.Attachments.as_view()),
    path("api/conversations/<str:id>/attachments/<str:attachment>", attachments.OneAttachment.as_view()),
    path("api/conversations/<str:id>/feedback", attachments.Feedback.as_view()),
    path("v1/models", streamed.Models.as_view()),
    path("v1/models/<str:agent>", streamed.OneModel.as_view()),
    path("v1/chat/completions", streamed.ChatCompletions.as_view()),
]
