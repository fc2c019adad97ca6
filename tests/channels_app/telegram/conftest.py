import pytest

from tests.channels_app.telegram.scene import Scene
from tests.support.fake_telegram import FakeTelegram
from tests.support.server import Deployment


@pytest.fixture(scope="package")
def own_deployment(tmp_path_factory):
    """Not the shared server's, which would grow by aiogram's size."""
    deployment = Deployment(tmp_path_factory.mktemp("telegram"), RETINUE_URL="https://agents.example.com")
    deployment.serve(RETINUE_LEASE_SECONDS="6")
    yield deployment
    deployment.close()


@pytest.fixture
def telegram():
    fake = FakeTelegram().start()
    yield fake
    fake.stop()


@pytest.fixture
def scene(own_deployment, telegram, model):
    scene = Scene(own_deployment, telegram, model)
    yield scene
    if scene.name:
        scene.api.patch(scene.path, {"enabled": False})
