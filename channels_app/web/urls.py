from django.urls import path

from channels_app.web.exports import linked_export
from channels_app.web.views import chat_page
from channels_app.website.launcher import launcher

urlpatterns = [
    path("chat/<str:handle>", chat_page, name="chat"),
    path("chat/<str:handle>/", chat_page),
    path("chat/<slug:handle>/export", linked_export),
    path("widget/<str:handle>/launcher", launcher),
]
