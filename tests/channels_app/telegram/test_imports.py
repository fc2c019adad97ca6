def test_a_deployment_without_a_telegram_connection_never_imports_aiogram(deployment, model):
    server = deployment.serve(PYTHONPROFILEIMPORTTIME="1")
    api = server.api
    assert "telegram" in [platform["name"] for platform in api.get("/api/platforms")["results"]]
    api.get("/api/schema")
    api.say(api.conversation(api.agent(model)), "hi")
    assert "channels_app.platforms.intake" in server.output  # so imports are being listed
    assert "aiogram" not in server.output
    assert "telegramify" not in server.output
