"""ABLSim: choose a batch's labellings jointly, so that inputs which look alike get the same label."""

import numpy as np

from abl_logic.jit import jit

EXAMPLES_AT_ONCE = 128
_BEAM = 600
_SIMILARITY_WEIGHT = 0.96


def choose_by_similarity(
    embeddings: np.ndarray, counts: np.ndarray, candidates: np.ndarray, log_probs: np.ndarray
) -> np.ndarray:
    """For each example, the position of its chosen candidate.

    `embeddings` is [examples, rows, features], of which `counts` rows are real; `candidates` is
    [examples, k, rows], best first; `log_probs` is [examples, k], -inf past the last candidate.
    """
    chosen = np.zeros(len(counts), np.int64)
    found = np.isfinite(log_probs).sum(1)
    possible = np.flatnonzero(found)
    for start in range(0, len(possible), EXAMPLES_AT_ONCE):
        batch = possible[start : start + EXAMPLES_AT_ONCE]
        batch = batch[np.argsort(found[batch], kind="stable")]  # the least ambiguous anchor the others
        vectors = embeddings[batch][np.arange(embeddings.shape[1]) < counts[batch, None]].astype(float)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        chosen[batch] = _beam_search(
            vectors @ vectors.T,
            counts[batch],
            candidates[batch],
            log_probs[batch].astype(float),
            found[batch],
        )
    return chosen


def _beam_search(
    cosines: np.ndarray, counts: np.ndarray, candidates: np.ndarray, log_probs: np.ndarray, found: np.ndarray
) -> np.ndarray:
    choices = np.zeros((1, 0), np.int64)
    labels = np.zeros((1, len(cosines)), np.int16)
    sums = np.zeros((1, 3, candidates.max() + 1))
    joint = np.zeros(1)
    start = 0
    for example, (count, k) in enumerate(zip(counts, found, strict=True)):
        options = np.ascontiguousarray(candidates[example, :k, :count])
        grown, similarity = _extend(cosines, labels, sums, start, options)
        extended = (joint[:, None] + log_probs[example, :k]).ravel()
        score = _SIMILARITY_WEIGHT * _standard(similarity.ravel()) + (1 - _SIMILARITY_WEIGHT) * _standard(
            extended
        )
        kept = np.argpartition(-score, _BEAM)[:_BEAM] if len(score) > _BEAM else np.arange(len(score))
        parent, option = np.divmod(kept, k)
        choices, labels = np.column_stack([choices[parent], option]), labels[parent]
        labels[:, start : start + count] = options[option]
        sums, joint, start = grown[parent, option], extended[kept], start + count
    return choices[score[kept].argmax()]


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / max(values.std(), 1e-12)


@jit
def _extend(
    cosines: np.ndarray, labels: np.ndarray, sums: np.ndarray, start: int, options: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add each option to each partial labelling of the inputs before `start`, and score the similarity.

    `sums` holds for each label its inputs' number, their cosines to each other, and those to all the rest.
    The score sums, over the inputs, the mean cosine to their own label less that to the other labels.
    """
    rows, classes = options.shape[1], sums.shape[2]
    grown = np.empty((len(labels), len(options), 3, classes))
    similarity = np.zeros((len(labels), len(options)))
    for beam in range(len(labels)):
        to_label = np.zeros((rows, classes))
        for row in range(rows):
            for earlier in range(start):
                to_label[row, labels[beam, earlier]] += cosines[start + row, earlier]
        for option in range(len(options)):
            state = grown[beam, option]
            for label in range(classes):
                for part in range(3):
                    state[part, label] = sums[beam, part, label]
            for row in range(rows):
                own = options[option, row]
                state[0, own] += 1
                for label in range(classes):  # a pair counts once for each of its two inputs
                    part = 1 if label == own else 2
                    state[part, own] += to_label[row, label]
                    state[part, label] += to_label[row, label]
                for earlier in range(row):
                    label = options[option, earlier]
                    part = 1 if label == own else 2
                    state[part, own] += cosines[start + row, start + earlier]
                    state[part, label] += cosines[start + row, start + earlier]
            for label in range(classes):
                size = state[0, label]
                rest = state[2, label] / max(start + rows - size, 1)
                # An input that is alone with its label is no evidence either way.
                if 1 < size < start + rows:
                    similarity[beam, option] += state[1, label] / (size - 1) - rest
    return grown, similarity
