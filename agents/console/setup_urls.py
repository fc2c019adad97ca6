"""Pages that belong to no model. They come before Django's admin, whose sign-in and password pages they replace."""

from django.urls import path

from agents.console import people_entrance, setup
from agents.console.base import console_view

urlpatterns = [
    path("setup/<str:token>", people_entrance.first_operator),
    path("admin/login/", people_entrance.sign_in),
    path("admin/password_change/", console_view(people_entrance.own_password)),
    path("admin/setup/", console_view(setup.setup_page), name="setup"),
    path("admin/setup/connect/", console_view(setup.connect), name="setup_connect"),
    path("admin/setup/finish/", console_view(setup.finish), name="setup_finish"),
]
