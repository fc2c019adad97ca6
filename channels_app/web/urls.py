from django.urls import path

from channels_app.web.views import chat_page

urlpatterns = [path("chat/<str:handle>", chat_page, name="chat"), path("chat/<str:handle>/", chat_page)]
