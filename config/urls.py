from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from agents.console.agents import agent_list
from agents.console.base import console_view
from config.proxies import warning_of_unlisted_proxy

urlpatterns = [
    path("", include("config.api_urls")),
    path("", RedirectView.as_view(url="/admin/")),
    path("favicon.ico", RedirectView.as_view(url="/static/console/favicon.svg")),
    path("admin/", warning_of_unlisted_proxy(console_view(agent_list))),
    path("", include("agents.console.setup_urls")),
    path("", include("agents.sign_in.urls")),
    path("admin/automations/", include("channels_app.automations.console")),
    path("admin/inbox/", include("sessions_app.handoff.console")),
    path("", include("agents.members.pages")),
    path("admin/", include("channels_app.platforms.console.urls")),
    path("admin/", admin.site.urls),
    path("", include("channels_app.web.urls")),
]

handler400 = "config.api_urls.bad_request"
handler404 = "config.api_urls.not_found"
handler500 = "config.api_urls.server_error"
