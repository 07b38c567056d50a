"""The probability of every total of a sum, and its derivative, in Numba.

No one tilt suits all totals, and logarithms would cost an exponential for each term. So each number is a
mantissa and a power of two, which is an integer of its own: nothing underflows, and the loops use SIMD lanes.
"""

from typing import NamedTuple

import numpy as np

from abl_logic.jit import inner, jit, regrouping

_LOG_2 = np.log(2)
_ZERO = -(1 << 60)  # the power that goes with a mantissa of 0
_LIGHTEST = -1e13  # The powers of a long chain of such weights still lie far above that.
_BIAS, _SHIFT, _NEGLIGIBLE = 1023, 52, -500
_TINY = 1e-150


class _Cells(NamedTuple):
    """The first i stages reach up to `size[i]` totals from 0, whose cells lie from `start[i]` on."""

    start: np.ndarray
    size: np.ndarray
    mantissa: np.ndarray
    power: np.ndarray


def log_totals(first: np.ndarray, shift: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[examples, totals], from the options' log weights."""
    size = _sizes(first, shift)
    cells = _Cells(np.arange(len(size)) % 2 * size[-1], size, *_empty(2 * size[-1]))
    mantissas, powers = _empty((len(weights), size[-1]))
    _forwards(first, shift, *_split(weights), tuple(cells), mantissas, powers)
    with np.errstate(divide="ignore"):
        return np.log(mantissas) + powers * _LOG_2


def slopes(first: np.ndarray, shift: np.ndarray, weights: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The derivatives, by the `weights`, of the product of `log_totals` with `direction`."""
    size, found = _sizes(first, shift), np.zeros(weights.shape)
    cells = _Cells(size.cumsum() - size, size, *_empty(size.sum()))
    _backwards(first, shift, *_split(weights), tuple(cells), direction, found)
    return found


def _sizes(first: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return np.append(0, np.maximum.reduceat(shift, first[:-1]).cumsum()) + 1


def _empty(shape: int | tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(shape), np.empty(shape, np.int64)


def _split(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    twos = np.maximum(weights, _LIGHTEST) / _LOG_2
    powers = np.floor(twos)
    return np.exp2(twos - powers) * (weights > -np.inf), powers.astype(np.int64)


@inner
def _two_to(power: int | np.int64) -> float:
    return np.int64((power + _BIAS) << _SHIFT if power > _NEGLIGIBLE else 0).view(np.float64)


@jit
def _forwards(
    first: np.ndarray,
    shift: np.ndarray,
    mantissas: np.ndarray,
    powers: np.ndarray,
    fields: tuple,
    last_mantissas: np.ndarray,
    last_powers: np.ndarray,
) -> None:
    cells = _Cells(*fields)
    for row in range(len(mantissas)):
        _forward(first, shift, mantissas[row], powers[row], cells)
        mantissa, power = cells.mantissa[cells.start[-1] :], cells.power[cells.start[-1] :]
        for at in range(cells.size[-1]):
            last_mantissas[row, at], last_powers[row, at] = mantissa[at], power[at]


@regrouping
def _forward(
    first: np.ndarray, shift: np.ndarray, mantissas: np.ndarray, powers: np.ndarray, cells: _Cells
) -> None:
    start, size, mantissa, power = cells
    mantissa[0], power[0] = 1.0, 0
    for stage in range(len(first) - 1):
        before, exponents, count = mantissa[start[stage] :], power[start[stage] :], size[stage]
        sums, tops = mantissa[start[stage + 1] :], power[start[stage + 1] :]
        for at in range(size[stage + 1]):
            sums[at], tops[at] = 0.0, _ZERO
        for option in range(first[stage], first[stage + 1]):
            own, top = powers[option], tops[shift[option] :]
            for at in range(count if mantissas[option] > 0 else 0):
                top[at] = max(top[at], exponents[at] + own)
        for option in range(first[stage], first[stage + 1]):
            weight, own = mantissas[option], powers[option]
            top, written = tops[shift[option] :], sums[shift[option] :]
            for at in range(count if weight > 0 else 0):
                written[at] += weight * before[at] * _two_to(exponents[at] + own - top[at])
        for at in range(size[stage + 1]):
            carried = (np.float64(sums[at]).view(np.int64) >> _SHIFT) - _BIAS
            tops[at] = tops[at] + carried if sums[at] > 0 else _ZERO
            sums[at] *= _two_to(-carried if sums[at] > 0 else 0)


@jit
def _backwards(
    first: np.ndarray,
    shift: np.ndarray,
    mantissas: np.ndarray,
    powers: np.ndarray,
    fields: tuple,
    direction: np.ndarray,
    found: np.ndarray,
) -> None:
    cells = _Cells(*fields)
    flows = np.empty((2, cells.size[-1]))
    for row in range(len(mantissas)):
        _forward(first, shift, mantissas[row], powers[row], cells)
        for at in range(cells.size[-1]):
            flows[0, at] = direction[row, at]
        _backward(first, shift, mantissas[row], powers[row], cells, flows, found[row])


@regrouping
def _backward(
    first: np.ndarray,
    shift: np.ndarray,
    mantissas: np.ndarray,
    powers: np.ndarray,
    cells: _Cells,
    flows: np.ndarray,
    found: np.ndarray,
) -> None:
    """Each total hands what flows into it to the terms of its sum, in proportion."""
    start, size, mantissa, power = cells
    later, earlier = flows[0], flows[1]
    for stage in range(len(first) - 2, -1, -1):
        before, exponents, count = mantissa[start[stage] :], power[start[stage] :], size[stage]
        sums, tops = mantissa[start[stage + 1] :], power[start[stage + 1] :]
        for at in range(size[stage + 1]):
            later[at] = later[at] / sums[at] if (sums[at] > 0) & (abs(later[at]) > _TINY) else 0.0
        for at in range(count):
            earlier[at] = 0.0
        for option in range(first[stage], first[stage + 1]):
            weight, own, through = mantissas[option], powers[option], 0.0
            top, leaving = tops[shift[option] :], later[shift[option] :]
            for at in range(count if weight > 0 else 0):
                flow = leaving[at] * weight * before[at] * _two_to(min(exponents[at] + own - top[at], 0))
                through += flow
                earlier[at] += flow
            found[option] = through
        later, earlier = earlier, later
