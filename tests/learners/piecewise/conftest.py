import pytest


@pytest.fixture(scope="module", params=["sharp", "smooth"])
def transitions(request):
    return request.param
