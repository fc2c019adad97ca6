from django.urls import URLPattern, path

from agents.console.base import console_view
from agents.sign_in import console, password_pages, sso_pages, two_factor_pages


def _entrance(who: str, prefix: str) -> list[URLPattern]:
    return [
        path(f"{prefix}forgot-password", password_pages.forgot_password, name=f"{who}_forgot"),
        path(f"{prefix}password/<slug:secret>", password_pages.choose_password, name=f"{who}_link"),
        path(f"{prefix}sso/<slug:provider_id>", sso_pages.begin, name=f"{who}_sso"),
        path(f"{prefix}sso/<slug:provider_id>/finish", sso_pages.finish, name=f"{who}_sso_finish"),
    ]


urlpatterns = [
    path("chat/<slug:handle>/sign-in", password_pages.sign_in, name="member_sign_in"),
    path("chat/<slug:handle>/sign-out", password_pages.sign_out, name="member_sign_out"),
    *_entrance("member", "chat/<slug:handle>/"),
    path("admin/login/code", password_pages.ask_for_code, name="operator_code"),
    *_entrance("operator", "admin/login/"),
    path("sso/<slug:provider_id>/leave", sso_pages.leave, name="sso_leave"),
    path("sso/<slug:provider_id>/callback", sso_pages.callback, name="sso_callback"),
    path("admin/two-factor/", console_view(two_factor_pages.two_factor_page), name="two_factor"),
    path("admin/sign-in/", console_view(console.overview), name="sign_in_settings"),
    path("admin/sign-in/add/<slug:kind>/", console_view(console.add_provider), name="sso_add"),
    path("admin/sign-in/providers/<slug:provider_id>/", console_view(console.edit_provider), name="sso_edit"),
    path("admin/sign-in/providers/<slug:provider_id>/delete/", console_view(console.remove), name="sso_delete"),
    path("admin/sign-in/operators/<int:pk>/link/", console_view(console.operator_link), name="create_operator_link"),
    path("admin/sign-in/operators/<int:pk>/two-factor/", console_view(console.clear), name="clear_two_factor"),
    path("admin/users/<slug:handle>/<int:pk>/link/", console_view(console.member_link), name="create_member_link"),
]
