"""How well do MFCCs tell spoken digits apart, when X comes from another speaker than A and B?

    python examples/speech_abx.py                    # on generated vowel sequences
    python examples/speech_abx.py --data fsdd.npz    # on the Free Spoken Digit Dataset

The file holds `audio` (all clips end to end), `offsets` (clip i is `audio[offsets[i]:offsets[i + 1]]`),
`digit`, `speaker`, `take` and `sample_rate`.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.fft import dct

try:
    import polars as pl
except ImportError:
    sys.exit('This example needs polars: pip install "abl_logic[abx]"')

from abl_logic.abx import Dataset, Score, Task, pool_dataset


def read_speech(path, takes):
    with np.load(path / "fsdd.npz" if path.is_dir() else path) as data:
        clips = np.split(data["audio"].astype(float), data["offsets"][1:-1])
        kept = np.flatnonzero(data["take"] < takes)
        labels = pl.DataFrame({name: data[name][kept] for name in ("digit", "speaker")})
        return [clips[i] for i in kept], labels, int(data["sample_rate"])


def generate_speech(takes, rate=8000):
    """A word glides through three vowels. A speaker has a pitch, a vocal tract length and a microphone."""
    random = np.random.default_rng(0)
    words = random.uniform([300, 900], [800, 2300], (10, 3, 2))
    speakers = random.uniform([90, 0.85, -0.9], [220, 1.15, 0.9], (6, 3))
    clips, rows = [], []
    for digit, speaker, _ in np.ndindex(len(words), len(speakers), takes):
        pitch, tract, tilt = speakers[speaker]
        time = np.arange(random.integers(rate // 5, rate // 3)) / rate
        harmonics = np.arange(pitch, rate / 2, pitch)[:, None]
        gain = 0
        for vowels in words[digit].T * tract * random.normal(1, 0.05, (2, 3)):
            formant = np.interp(time, np.linspace(0, time[-1], 3), vowels)
            gain += 1 / (1 + ((harmonics - formant) / 100) ** 2)
        clip = (gain * np.sin(2 * np.pi * harmonics * time)).sum(0) + random.normal(0, 0.1, len(time))
        clips.append(np.convolve(clip, [1, tilt]))
        rows.append((digit, speaker))
    return clips, pl.DataFrame(rows, ["digit", "speaker"], orient="row"), rate


def mfcc(clip, rate):
    """12 cepstral coefficients every 10 ms, without the loudness."""
    size = rate // 40
    windows = np.lib.stride_tricks.sliding_window_view(clip, size)[:: rate // 100] * np.hamming(size)
    power = np.abs(np.fft.rfft(windows)) ** 2
    mels = np.log1p(np.fft.rfftfreq(size, 1 / rate) / 700)
    centres, step = np.linspace(0, mels[-1], 26, retstep=True)
    filters = np.maximum(0, 1 - np.abs(mels[:, None] - centres[1:-1]) / step)
    return dct(np.log(power @ filters + 1e-6), norm="ortho")[:, 1:13].astype(np.float32)


def normalise_by_speaker(features, speakers):
    """Give each speaker's frames zero mean and unit variance."""
    normalised = list(features)
    for speaker in np.unique(speakers):
        own = np.flatnonzero(speakers == speaker)
        frames = np.concatenate([features[i] for i in own])
        mean, deviation = frames.mean(0), frames.std(0)
        for i in own:
            normalised[i] = (features[i] - mean) / deviation
    return normalised


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="fsdd.npz, or its folder")
    parser.add_argument("--takes", type=int, default=20, help="recordings of each digit by each speaker")
    options = parser.parse_args(arguments)
    if options.takes < 1:
        parser.error("--takes must be at least 1")
    if options.data:
        try:
            clips, labels, rate = read_speech(options.data, options.takes)
        except (OSError, KeyError, ValueError) as error:
            parser.error(f"cannot read {options.data}: {error}")
    else:
        print("No --data given: these are generated vowel sequences, not real speech.")
        clips, labels, rate = generate_speech(options.takes)

    features = [mfcc(clip, rate) for clip in clips]
    normalised = Dataset.from_numpy(normalise_by_speaker(features, labels["speaker"].to_numpy()), labels)
    datasets = {
        "MFCC, DTW": Dataset.from_numpy(features, labels),
        "normalised, mean-pooled": pool_dataset(normalised, "mean"),
        "normalised, DTW": normalised,
    }
    print(f"ABX error ON digit ACROSS speaker, {len(clips)} clips (95% interval over speakers)")
    errors = {}
    for name, dataset in datasets.items():
        score = Score(Task(dataset, on="digit", across=["speaker"]), "angular")
        errors[name] = score.collapse(levels=["speaker"])
        low, high = score.confidence_interval(levels=["speaker"], resample="speaker")
        print(f"  {name:24} {errors[name]:6.1%}  ({low:.1%} to {high:.1%})")
    print("The digits that are hardest to tell apart, in the last of these:")
    for a, b, error, _ in score.details(levels=["speaker"]).sort("score", descending=True).head(3).rows():
        print(f"  {a} from {b}: {error:.1%}")
    return errors


if __name__ == "__main__":
    main()
