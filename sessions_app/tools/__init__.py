from sessions_app.tools import clock  # noqa: F401 (importing a module registers its tools)
