"""Settings of the console: its theme, navigation and content security policy."""

UNFOLD = {"SITE_TITLE": "Retinue", "SITE_HEADER": "Retinue"}
