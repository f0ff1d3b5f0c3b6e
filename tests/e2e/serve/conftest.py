import pytest
from program import squall


@pytest.fixture(scope="session")
def models(market, tmp_path_factory):
    """Gives the folder of a model for one of the market's tasks, which is trained only once."""
    folder = tmp_path_factory.mktemp("models")

    def trained(task, seed=0):
        model = folder / f"{task}-{seed}"
        if not model.exists():
            squall("train", **market.job(task), seed=seed, save_model_path=model)
        return model

    return trained
