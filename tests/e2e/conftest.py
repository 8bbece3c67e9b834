import pytest

from live import Stage


@pytest.fixture
def stage():
    with Stage() as opened:
        yield opened
