"""Settings of the REST API and its OpenAPI schema."""

# rest_framework is not an installed app: its pages are not used, and its template tags would load it all at start-up.
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["agents.api.protocol.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [],  # `Endpoint` and the actions decide
    "DEFAULT_RENDERER_CLASSES": ["agents.api.protocol.JsonRenderer"],
    "DEFAULT_SCHEMA_CLASS": "agents.api.schema.StructSchema",
    "EXCEPTION_HANDLER": "agents.api.protocol.handle_exception",
    "UNAUTHENTICATED_USER": None,
    "URL_FORMAT_OVERRIDE": None,
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Retinue API",
    "DESCRIPTION": "Configure agents, talk to them and read what they did.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",  # the JSON Schema dialect that msgspec writes
    "SCHEMA_PATH_PREFIX": "/api",
    "SORT_OPERATIONS": False,  # the order of the URLconf reads better than the alphabet
    "POSTPROCESSING_HOOKS": [],
    "APPEND_COMPONENTS": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
}
