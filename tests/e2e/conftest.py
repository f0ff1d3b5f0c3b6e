import pytest
from cluster import Bed, why_no_bed
from library import Library
from market import Market
from people import Tables
from program import ROOT, construct
from shop import TASKS, write_shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_shop(folder)
    return folder


@pytest.fixture(scope="session")
def one_part(shop):
    return construct(shop / "graph.json", shop / "one", add_reverse_edges=True)


@pytest.fixture(scope="session")
def five_parts(shop):
    return construct(shop / "graph.json", shop / "five", add_reverse_edges=True, num_parts=5)


@pytest.fixture(scope="session", params=list(TASKS))
def either_task(request, shop):
    return shop / f"{request.param}.yaml"


@pytest.fixture(scope="session")
def node_job(shop, five_parts):
    return {"cf": shop / "node_classification.yaml", "part_config": five_parts}


@pytest.fixture(scope="session")
def link_job(shop, five_parts):
    return {"cf": shop / "link_prediction.yaml", "part_config": five_parts}


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "datasets").is_dir():
        pytest.skip("needs the public data sets in ../shared")
    return folder


@pytest.fixture(scope="session")
def bed(tmp_path_factory):
    """Three nodes and a head, each node with a running container `box`."""
    if reason := why_no_bed():
        pytest.skip(reason)
    bed = Bed(tmp_path_factory.mktemp("bed") / "state")
    bed.control("up")
    try:
        bed.start_containers([ROOT, tmp_path_factory.getbasetemp()])
        yield bed
    finally:
        bed.control("down")


@pytest.fixture(autouse=True)
def _no_proxy_for_loopback(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def tables(tmp_path):
    return Tables(tmp_path)


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    return Market(tmp_path_factory.mktemp("market"))


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return Library(tmp_path_factory.mktemp("library"))
