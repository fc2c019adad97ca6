from sessions_app.tools import clock, escalate  # noqa: F401 (importing a module registers its tools)
