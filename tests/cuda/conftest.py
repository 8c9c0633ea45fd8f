import pytest
from support import Lab
from support.stand_in import StandIn


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, lab):
    return StandIn(tmp_path_factory.mktemp("driver"), lab)


@pytest.fixture(scope="module")
def gpus(stand_in):
    """A lab with the stand-in's targets."""
    made = Lab(stand_in.folder, stand_in.pyproject)
    yield made
    made.close()


@pytest.fixture
def keeps_the_rules(stand_in):
    for name in ("violations", "calls"):
        (stand_in.folder / name).unlink(missing_ok=True)
    yield
    assert stand_in.lines("violations") == []
    assert (stand_in.live_allocations(), stand_in.open_handles()) == ([], [])
