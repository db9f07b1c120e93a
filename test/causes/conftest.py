from pathlib import Path

import pytest

PLANTED = Path(__file__).parents[2] / "bench/programs/planted.c"


@pytest.fixture(scope="session")
def planted(programs):
    return programs.build(PLANTED, ["-O2", "-fopenmp"])
