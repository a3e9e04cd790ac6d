import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="package")
def two_workers(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
            memory_limit=0,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(two_workers):
    """Of two worker processes. One that a test has killed is replaced before the next test."""
    two_workers.wait_for_workers(2, timeout=120)
    return two_workers


@pytest.fixture
def address(client):
    return client.scheduler.address
