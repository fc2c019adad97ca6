"""The prices on a provider's page."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest

from agents.console.base import actor_of, refusals_shown_on
from agents.models import Provider
from agents.providers.actions import update_provider


class PriceForm(forms.Form):
    prefix = "price"

    model = forms.CharField(
        label="Priced model", max_length=200, help_text="Exactly as agents name it. A price that it has is replaced."
    )
    input = forms.FloatField(label="Input price", min_value=0)
    output = forms.FloatField(label="Output price", min_value=0)
    cached_input = forms.FloatField(
        label="Cached input price", min_value=0, required=False, help_text="Empty is the same as input."
    )

    def __init__(self, request: HttpRequest, provider: Provider) -> None:
        chosen = request.GET.get("price", "")
        initial = {"model": chosen, **provider.prices.get(chosen, {})}
        super().__init__(request.POST if "set_price" in request.POST else None, initial=initial)


def is_for_prices(request: HttpRequest) -> bool:
    return "set_price" in request.POST or "remove_price" in request.POST


def save_price(request: HttpRequest, provider: Provider, form: PriceForm) -> bool:
    """Whether it changed or removed one. A refusal is put on the form."""
    if model := request.POST.get("remove_price"):
        update_provider(provider, {"prices": {model: None}}, actor=actor_of(request))
        messages.success(request, f"Removed the price of {model}.")
        return True
    if form.is_valid():
        price = dict(form.cleaned_data)
        model = price.pop("model")
        with refusals_shown_on(form, prefix="prices."):
            update_provider(provider, {"prices": {model: price}}, actor=actor_of(request))
            messages.success(request, f"Saved the price of {model}. It applies to calls from now on.")
            return True
    return False
