import numpy as np
import pytest

from abl_logic import InputError
from abl_logic.abx import Dataset, Score, Task


def draw(seed, speakers, per_group, across):
    """Two categories, which each speaker holds apart by an amount of their own if there are several."""
    random = np.random.default_rng(seed)
    speaker, category, _ = np.indices((speakers, 2, per_group)).reshape(3, -1)
    gap = random.uniform(0, 3, speakers) if speakers > 1 else np.array([1.5])
    features = (category - 0.5) * gap[speaker] + random.normal(size=len(speaker))
    dataset = Dataset.from_numpy(features, {"cat": category, "spk": speaker})
    return Score(Task(dataset, on="cat", **{"across" if across else "by": "spk"}), "euclidean")


@pytest.mark.parametrize(
    ("speakers", "per_group", "across", "resample"),
    [(1, 40, False, None), (15, 8, False, "spk"), (15, 8, True, "spk")],
)
def test_intervals_cover_the_truth_and_are_no_wider_than_they_need_be(speakers, per_group, across, resample):
    scores = [draw(seed, speakers, per_group, across) for seed in range(100)]
    errors = np.array([score.collapse(levels="spk") for score in scores])
    low, high = np.transpose(
        [score.confidence_interval(levels="spk", resample=resample, n_resamples=400) for score in scores]
    )
    assert np.mean((low <= errors.mean()) & (errors.mean() <= high)) >= 0.88
    assert np.mean(high - low) == pytest.approx(2 * 1.96 * errors.std(), rel=0.3)


def test_intervals_follow_their_options():
    score = draw(0, 3, 20, False)
    low, high = score.confidence_interval(weighted=True)
    narrow = score.confidence_interval(weighted=True, confidence=0.5)
    assert low < narrow[0] < score.collapse(weighted=True) < narrow[1] < high
    assert (low, high) == score.confidence_interval(weighted=True)
    assert (low, high) != score.confidence_interval(weighted=True, seed=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 95}, "between 0 and 1"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"resample": "cat"}, "BY or ACROSS"),
        ({"resample": "spk"}, "too few values"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        draw(0, 1, 5, False).confidence_interval(weighted=True, **options)
