import shutil

import pytest

from tests.review.conftest import page as page
from tests.serve.served import make_folders


@pytest.fixture(scope="session")
def _rollouts(tmp_path_factory):
    return make_folders(tmp_path_factory.mktemp("rollouts"))


@pytest.fixture
def project(_rollouts, tmp_path):
    """Its folder `eval` has `steady`, which always succeeds, and `clumsy`, which does once."""
    shutil.copytree(_rollouts, tmp_path / "eval")
    return tmp_path
