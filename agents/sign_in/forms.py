from django import forms

from agents.console.people import new_password_field


def email_field() -> forms.CharField:
    widget = forms.EmailInput({"autocomplete": "username", "autofocus": True})
    return forms.CharField(label="Email", max_length=300, widget=widget)


def password_field(label: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "current-password"})
    return forms.CharField(label=label, max_length=1000, strip=False, widget=widget)


class SignInForm(forms.Form):
    username = email_field()
    password = password_field("Password")


class EmailForm(forms.Form):
    email = email_field()


class NewPasswordForm(forms.Form):
    password = new_password_field("Password")
    repeated = new_password_field("Password again", "")

    def clean(self) -> None:
        if self.cleaned_data.pop("repeated", None) != self.cleaned_data.get("password") and not self.errors:
            self.add_error("repeated", "The two passwords differ.")


class CodeForm(forms.Form):
    code = forms.CharField(
        max_length=50, widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"})
    )
