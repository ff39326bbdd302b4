import pytest

from tests.driver import Driver


@pytest.fixture
def driver():
    return Driver()
