from django.urls import path

from agents.console.base import console_view
from channels_app.platforms.console import connection_pages, delivery_pages
from channels_app.platforms.console.link_codes import link_code

app_name = "platforms"
urlpatterns = [
    path("connections/", console_view(connection_pages.connection_list), name="connections"),
    path("connections/add/<str:name>/", console_view(connection_pages.add_connection), name="add"),
    path("connections/<int:pk>/", console_view(connection_pages.connection_page), name="connection"),
    path("connections/<int:pk>/<str:action>/", console_view(connection_pages.act_on_connection), name="act"),
    path("deliveries/", console_view(delivery_pages.delivery_list), name="deliveries"),
    path("deliveries/<int:pk>/resend/", console_view(delivery_pages.resend_delivery), name="resend"),
    path("users/<str:handle>/<int:pk>/link-code/", console_view(link_code), name="link_code"),
]
