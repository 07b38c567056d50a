"""ABX by its definition: every triplet in turn, in plain Python. It shares no code with the package."""

import math
from collections import defaultdict
from itertools import product
from statistics import fmean


def frame_distance(name, p, q):
    if name == "euclidean":
        return math.sqrt(sum((u - v) ** 2 for u, v in zip(p, q, strict=True)))
    if name == "identical":
        return float(p != q)
    if name == "kl_symmetric":
        return sum((u - v) * (math.log(u + 1e-6) - math.log(v + 1e-6)) for u, v in zip(p, q, strict=True)) / 2
    cosine = sum(u * v for u, v in zip(p, q, strict=True)) / (math.hypot(*p) * math.hypot(*q))
    return math.acos(max(-1, min(1, cosine))) / math.pi


def item_distance(name, x, y):
    """Each point keeps its best path's cost and length; `min` prefers the first of equal steps."""
    best = {(-1, -1): (0.0, 0)}
    for i, j in product(range(len(x)), range(len(y))):
        steps = [best[point] for point in [(i - 1, j - 1), (i, j - 1), (i - 1, j)] if point in best]
        cost, points = min(steps, key=lambda step: step[0])
        best[i, j] = cost + frame_distance(name, x[i], y[j]), points + 1
    cost, points = best[len(x) - 1, len(y) - 1]
    return cost / points


def triplets(rows, distances, on, by=(), across=(), allowed=None):
    """By cell, the allowed triplets as (a, b, x, error). `rows` holds a dict of labels for each item."""
    cells = {}
    for (i, a), (k, x) in product(enumerate(rows), repeat=2):
        if i == k or any(a[c] != x[c] for c in [on, *by]) or any(a[c] == x[c] for c in across):
            continue
        for j, b in enumerate(rows):
            if a[on] != b[on] and all(a[c] == b[c] for c in [*by, *across]):
                key = (a[on], b[on], *(a[c] for c in [*by, *across]), *(x[c] for c in across))
                cell = cells.setdefault(key, [])
                if allowed is None or allowed(a, b, x):
                    to_a, to_b = distances[k][i], distances[k][j]
                    cell.append((i, j, k, 0.5 if to_a == to_b else float(to_a > to_b)))
    return cells


def scores(cells):
    return {
        key: (fmean(t[3] for t in cell), len(cell)) if cell else (None, None) for key, cell in cells.items()
    }


def collapse(cell_scores, conditions, levels):
    names = ["a", "b", *conditions]
    rows = [
        (dict(zip(names, key, strict=False)), error) for key, (error, size) in cell_scores.items() if size
    ]
    for level in levels:
        merged = defaultdict(list)
        for labels, error in rows:
            merged[tuple(item for item in labels.items() if item[0] not in level)].append(error)
        rows = [(dict(labels), fmean(errors)) for labels, errors in merged.items()]
    return fmean(error for _, error in rows)
