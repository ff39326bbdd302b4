import pytest

from benchmarks.rig.bridge import ClaudeCalls
from tests.bridge.scratch import Recording, make_repository


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "shop")


@pytest.fixture
def claude(repo):
    return ClaudeCalls(repo)


@pytest.fixture
def recording(tmp_path):
    recording = Recording(tmp_path / "data")
    yield recording
    recording.storage.close()
