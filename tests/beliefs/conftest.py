import pytest


@pytest.fixture(params=["interpreted", "compiled"])
def mode(request, monkeypatch):
    """Runs the test with the kernels in each form."""
    monkeypatch.setenv("EXPERT_KERNELS", request.param)
    return request.param


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", "compiled")
