"""Kernel ridge regression: solves (likeness + noise) @ weights = targets, in bounded memory."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from turnout.routing.learned.similarity import Matrix, Texts, by_meaning

MAX_DIRECT = 2_500
_LANDMARKS = 768
_BLOCK = 1_024
_TARGETS_AT_ONCE = 160
_TOLERANCE = 0.05
_MAX_STEPS = 25


def ridge(vectors: Matrix, spellings: csr_array, noise: Matrix) -> "Direct | Iterative":
    """`noise` says for each example how far the fit may stray from its label."""
    if len(vectors) <= MAX_DIRECT:
        return Direct(Texts(vectors, spellings).likeness(), noise)
    return Iterative(vectors, spellings, noise)


class Direct:
    def __init__(self, likeness: Matrix, noise: Matrix) -> None:
        """Overwrites `likeness`."""
        self._whitener = _whitener(likeness, noise)

    def solve(self, targets: Matrix) -> Matrix:
        return self._whitener.T @ (self._whitener @ targets)

    def held_out(self, targets: Matrix) -> Matrix:
        """Each example's scores, had it been left out of training."""
        return targets - self.solve(targets) / _squares(self._whitener)[:, None]


class Iterative:
    """Conjugate gradients on the full problem, sped up by a low-rank sketch that is quick to solve."""

    def __init__(self, vectors: Matrix, spellings: csr_array, noise: Matrix) -> None:
        self._vectors, self._spellings, self._noise = vectors, spellings, noise
        count = len(vectors)
        landmarks = np.random.default_rng(0).permutation(count)[:_LANDMARKS]
        sketch = Texts(vectors, spellings).likeness(Texts(vectors[landmarks], spellings[landmarks]))
        _multiply_rows(sketch, _whitener(sketch[landmarks], np.float32(0.01)).T)
        # What the sketch misses of each example counts as more noise. Woodbury's identity inverts the sum.
        self._precision: Matrix = np.reciprocal(noise + np.maximum(1 - _squares(sketch.T), 0))
        sketch *= np.sqrt(self._precision)[:, None]
        _multiply_rows(sketch, _whitener(sketch.T @ sketch, np.float32(1)).T)
        sketch *= np.sqrt(self._precision)[:, None]
        self._sketch = sketch

    def solve(self, targets: Matrix) -> Matrix:
        weights = np.zeros_like(targets)
        for columns in _blocks(targets.shape[1], _TARGETS_AT_ONCE):
            self._descend(weights[:, columns], targets[:, columns].copy())
        return weights

    def held_out(self, targets: Matrix) -> Matrix:
        """Each example's scores, had it been left out of training, by the sketch."""
        return targets - self._solve_roughly(targets) / (self._precision - _squares(self._sketch.T))[:, None]

    def _descend(self, weights: Matrix, residual: Matrix) -> None:
        goal = _TOLERANCE**2 * _squares(residual)
        direction = self._solve_roughly(residual)
        energy = _dots(residual, direction)
        for _ in range(_MAX_STEPS):
            moved = self._apply(direction)
            step = energy / np.maximum(_dots(direction, moved), 1e-20)
            weights += step * direction
            residual -= step * moved
            if (_squares(residual) <= goal).all():
                return
            moved = self._solve_roughly(residual)
            energy, before = _dots(residual, moved), energy
            direction *= energy / np.maximum(before, 1e-20)
            direction += moved

    def _solve_roughly(self, targets: Matrix) -> Matrix:
        rough: Matrix = self._precision[:, None] * targets
        rough -= self._sketch @ (self._sketch.T @ targets)
        return rough

    def _apply(self, weights: Matrix) -> Matrix:
        """The likeness of all pairs would not fit in memory, so it is made a block at a time."""
        result: Matrix = self._noise[:, None] * weights
        for columns in _blocks(weights.shape[1], 32):
            result[:, columns] += self._spellings @ (self._spellings.T @ weights[:, columns])
        for rows in _blocks(len(weights), _BLOCK):
            for others in _blocks(rows.stop, _BLOCK):
                block = by_meaning(self._vectors[rows] @ self._vectors[others].T)
                result[rows] += block @ weights[others]
                if others != rows:
                    result[others] += block.T @ weights[rows]
        return result


def _whitener(matrix: Matrix, noise: Matrix | np.float32) -> Matrix:
    """W, such that W.T @ W inverts the matrix with noise on its diagonal. Overwrites the matrix."""
    matrix[np.diag_indices(len(matrix))] += noise
    _invert_factor(matrix)
    return matrix


def _invert_factor(matrix: Matrix) -> None:
    """Replace a matrix with the inverse of its Cholesky factor, by halves.

    SciPy's routines would hold the interpreter's lock for 75 ms at a time. NumPy's products release it.
    """
    if len(matrix) <= 48:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return
    half = len(matrix) // 2
    first, second = matrix[:half, :half], matrix[half:, half:]
    _invert_factor(first)
    between = matrix[half:, :half] @ first.T
    second -= between @ between.T
    _invert_factor(second)
    matrix[half:, :half] = -(second @ (between @ first))
    matrix[:half, half:] = 0


def _multiply_rows(matrix: Matrix, square: Matrix) -> None:
    for rows in _blocks(len(matrix), _BLOCK):
        matrix[rows] = matrix[rows] @ square


def _blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def _dots(left: Matrix, right: Matrix) -> Matrix:
    return np.asarray(np.einsum("ij,ij->j", left, right))


def _squares(matrix: Matrix) -> Matrix:
    return _dots(matrix, matrix)
