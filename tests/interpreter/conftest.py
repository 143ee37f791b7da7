import pytest

from tests.support.interpreter import Scheme


@pytest.fixture
def scheme():
    made = Scheme()
    yield made
    made.interpreter.close()
