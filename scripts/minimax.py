"""Weighted minimax polynomials with floating-point coefficients, by the Remez exchange on a grid."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import mpmath as mp

Number: TypeAlias = mp.mpf
Function: TypeAlias = Callable[[Number], Number]

GRID_POINTS = 600
MAX_EXCHANGES = 30


@dataclass(frozen=True)
class Problem:
    """Asks for the polynomial p that minimises the greatest `weight(x) * |p(x) - target(x)|` from `start` to `end`."""

    start: Number
    end: Number
    target: Function
    weight: Function


def round_to(value: Number, bits: int, rounding: str = "n") -> Number:
    """Rounds to `bits` significant bits: to nearest, or with "d" toward zero."""
    return mp.fadd(value, 0, prec=bits, rounding=rounding)


def fit(problem: Problem, terms: int, bits: int) -> tuple[list[Number], Number]:
    """Returns coefficients of `bits` bits, lowest power first, and their greatest weighted error on the grid.

    They are rounded one at a time and the rest fitted again, so that the higher ones make up for the rounding.
    """
    middle, radius = (problem.start + problem.end) / 2, (problem.end - problem.start) / 2
    # Chebyshev nodes crowd where the error swings fastest, and miss the removable singularities at zero.
    grid = [middle - radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * GRID_POINTS)) for i in range(GRID_POINTS)]
    weights = [abs(problem.weight(x)) for x in grid]
    remainder = [problem.target(x) for x in grid]
    reference = [(2 * i + 1) * GRID_POINTS // (2 * terms + 2) for i in range(terms + 1)]
    coefficients = []
    for _ in range(terms):
        lowest, reference = _remez(grid, remainder, weights, reference)
        coefficients.append(round_to(lowest, bits))
        remainder = [(y - coefficients[-1]) / x for x, y in zip(grid, remainder, strict=True)]
        weights = [abs(weight * x) for x, weight in zip(grid, weights, strict=True)]
        reference.pop(len(reference) // 2)
    return coefficients, max(abs(y * weight) for y, weight in zip(remainder, weights, strict=True))


def _remez(
    grid: list[Number], targets: list[Number], weights: list[Number], reference: list[int]
) -> tuple[Number, list[int]]:
    """Returns the best polynomial's constant term, and the grid indices at which its error alternates."""
    terms = len(reference) - 1
    for _ in range(MAX_EXCHANGES):
        rows = [[grid[i] ** k for k in range(terms)] + [(-1) ** row / weights[i]] for row, i in enumerate(reference)]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([targets[i] for i in reference]))
        errors = [(_evaluate(coefficients, x) - y) * w for x, y, w in zip(grid, targets, weights, strict=True)]
        if max(map(abs, errors)) <= 1.01 * abs(level):
            return coefficients[0], reference
        reference = _alternating_peaks(errors, terms + 1, 0.999 * abs(level))
    raise ArithmeticError("the Remez exchange did not converge")


def _evaluate(coefficients: list[Number], x: Number) -> Number:
    total = mp.mpf(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _alternating_peaks(errors: list[Number], count: int, least: Number) -> list[int]:
    """Picks `count` neighbouring peaks of alternating sign and at least `least`, the greatest among them."""
    runs = groupby((i for i, error in enumerate(errors) if abs(error) >= least), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks
