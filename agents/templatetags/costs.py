from decimal import Decimal

from django import template

register = template.Library()


@register.filter
def cost(amount: float | None) -> str:
    """Two decimals, or three significant digits where one call's cost would otherwise show as nothing."""
    if amount is None:
        return "—"
    short = Decimal(f"{amount:.3g}")
    return f"{amount:,.2f}" if amount >= 1 or short == round(short, 2) else f"{short:f}"
