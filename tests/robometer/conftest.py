import pytest


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    from tests.tiny_robometer import write_checkpoint

    return write_checkpoint(tmp_path_factory.mktemp("robometer") / "tiny")


@pytest.fixture(scope="session")
def engine(checkpoint):
    from prm_judge_robometer._checkpoint import find_model
    from prm_judge_robometer._engine import Engine
    from prm_judge_robometer._options import ModelOptions

    return Engine.load(find_model(ModelOptions(prm_path=str(checkpoint))))


@pytest.fixture(autouse=True)
def _no_hub(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
