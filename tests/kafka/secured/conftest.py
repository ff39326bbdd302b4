import pytest

from tests.kafka.secured.cluster import SecuredCluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    secured = SecuredCluster(tmp_path_factory.mktemp("secured"))
    secured.broker.start()
    yield secured
    secured.broker.kill()
