import pytest

from abl_logic.quantify import quanet


@pytest.fixture
def few_bags(monkeypatch):
    """For tests of QuaNet's behaviour that need no well-trained network."""
    monkeypatch.setattr(quanet, "TRAINING_BAGS", 20)
    monkeypatch.setattr(quanet, "VALIDATION_BAGS", 10)
