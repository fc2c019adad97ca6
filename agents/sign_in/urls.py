from django.urls import path

from agents.sign_in import member_pages

urlpatterns = [
    path("chat/<slug:handle>/sign-in", member_pages.sign_in, name="member_sign_in"),
    path("chat/<slug:handle>/sign-out", member_pages.sign_out, name="member_sign_out"),
]
