import pytest

from tests.support.workshop import Workshop


@pytest.fixture
def shop(tmp_path, vertex, server):
    return Workshop(tmp_path, vertex, server)
