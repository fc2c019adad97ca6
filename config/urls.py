from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("", include("config.api_urls")),
    path("", RedirectView.as_view(url="/admin/")),
    path("favicon.ico", RedirectView.as_view(url="/static/console/favicon.svg")),
    path("admin/", admin.site.urls),
]

handler400 = "config.api_urls.bad_request"
handler404 = "config.api_urls.not_found"
handler500 = "config.api_urls.server_error"
