"""The exact minimum of xᵀHx/2 − pull·x + Σ sparsity·|x|, from the last such minimum.

With the nonzero coordinates and their signs fixed, the minimum solves a linear system. A coordinate
that would cross zero on the way there leaves, and those whose gradient outgrows their penalty
join. The system's Cholesky factor is updated and never rebuilt, so along a path of penalties each
change costs a few triangular solves, as in a homotopy.
"""

import numpy as np

from weighup.numerics.jit import jit

_DAMPING = 1e-11  # lets a column that depends on the others join, and push one of them out
_TOLERANCE = 1e-12


class ActiveSet:
    """Solves for one Hessian and any number of pulls and penalties. `x` is the latest answer.

    >>> ActiveSet(np.eye(2), np.zeros(2)).solve(np.array([3.0, -0.5]), np.ones(2)).round(9)
    array([2., 0.])
    """

    def __init__(self, hessian: np.ndarray, start: np.ndarray) -> None:
        size = len(start)
        self.hessian, self.x = np.ascontiguousarray(hessian), start.copy()
        self._factor, self._members = np.empty((size, size)), np.empty(size, dtype=np.intp)
        self._count, self._scratch = 0, np.zeros((4, size))

    def solve(self, pull: np.ndarray, sparsity: np.ndarray) -> np.ndarray:
        self._count = _solve(
            self.hessian,
            pull,
            sparsity,
            self.x,
            self._factor,
            self._members,
            self._count,
            self._scratch,
        )
        return self.x.copy()


@jit
def _solve(
    H: np.ndarray,
    pull: np.ndarray,
    sparsity: np.ndarray,
    x: np.ndarray,
    L: np.ndarray,
    members: np.ndarray,
    count: int,
    scratch: np.ndarray,
) -> int:
    """Row a of L belongs to members[a]. `sign` is 0 for a coordinate outside."""
    size, sign, force, step, spare = len(x), scratch[0], scratch[1], scratch[2], scratch[3]
    for _ in range(100 + 20 * size):
        scale = 0.0
        for j in range(size):
            force[j] = pull[j]
            scale = max(scale, abs(pull[j]) / np.sqrt(H[j, j]) if H[j, j] > 0 else 0.0)
        for k in range(size):
            if x[k] != 0:
                for j in range(size):
                    force[j] -= x[k] * H[k, j]
        inside = outside = 0.0  # how far the conditions for a minimum are from holding
        for j in range(size):
            spare[j] = (abs(force[j]) - sparsity[j]) / np.sqrt(H[j, j]) if H[j, j] > 0 else 0.0
            if sign[j] != 0:
                inside = max(inside, abs(force[j] - sign[j] * sparsity[j]) / np.sqrt(H[j, j]))
            elif H[j, j] > 0:
                outside = max(outside, spare[j] if x[j] == 0 else scale + 1)
        if max(inside, outside) <= _TOLERANCE * scale:
            break
        for j in range(size):
            joins = inside <= max(_TOLERANCE * scale, 1e-3 * outside) and spare[j] >= 0.3 * outside
            if sign[j] == 0 and H[j, j] > 0 and (joins or x[j] != 0):
                sign[j] = np.sign(x[j] if x[j] != 0 else force[j])
                members[count], count = j, count + 1
                _extend(H, L, members, count)
        for a in range(count):
            spare[a] = force[members[a]] - sign[members[a]] * sparsity[members[a]]
        count = _advance(L, members, count, x, sign, sparsity, spare, step)
    return count


@jit
def _advance(
    L: np.ndarray,
    members: np.ndarray,
    count: int,
    x: np.ndarray,
    sign: np.ndarray,
    sparsity: np.ndarray,
    force: np.ndarray,
    step: np.ndarray,
) -> int:
    """Go to the minimum over the members, dropping each that reaches zero on the way."""
    while True:
        for a in range(count):
            step[a] = force[a]
        _forward(L, step, count)
        for a in range(count - 1, -1, -1):
            step[a] = solved = step[a] / L[a, a]
            for b in range(a):
                step[b] -= solved * L[a, b]
        length, leaving = 1.0, -1
        for a in range(count):
            j = members[a]
            if sparsity[j] > 0 and sign[j] * (x[j] + length * step[a]) < 0:
                length, leaving = -x[j] / step[a], a
        for a in range(count):
            x[members[a]] += length * step[a]
            force[a] *= 1 - length
        if leaving < 0:
            return count
        x[members[leaving]] = sign[members[leaving]] = 0.0
        count -= 1
        for a in range(leaving, count):
            members[a], force[a] = members[a + 1], force[a + 1]
        _remove(L, leaving, count)


@jit
def _forward(L: np.ndarray, vector: np.ndarray, count: int) -> float:
    """Solve L·solution = vector in place, and return the solution's squared length."""
    squares = 0.0
    for a in range(count):
        rest = vector[a]
        for b in range(a):
            rest -= L[a, b] * vector[b]
        vector[a] = rest / L[a, a]
        squares += vector[a] ** 2
    return squares


@jit
def _extend(H: np.ndarray, L: np.ndarray, members: np.ndarray, count: int) -> None:
    """Add the row of the last member."""
    last, j = count - 1, members[count - 1]
    for a in range(last):
        L[last, a] = H[j, members[a]]
    L[last, last] = np.sqrt(max(H[j, j] - _forward(L, L[last], last), 0.0) + _DAMPING * H[j, j])


@jit
def _remove(L: np.ndarray, gone: int, count: int) -> None:
    """Take a row out, leaving `count`, and rotate the rest back into a triangle (Givens)."""
    for a in range(gone, count):
        for b in range(a + 2):
            L[a, b] = L[a + 1, b]
    for a in range(gone, count):
        length = np.sqrt(L[a, a] ** 2 + L[a, a + 1] ** 2)
        cosine, sine = L[a, a] / length, L[a, a + 1] / length
        for b in range(a, count):
            L[b, a], L[b, a + 1] = (
                cosine * L[b, a] + sine * L[b, a + 1],
                cosine * L[b, a + 1] - sine * L[b, a],
            )
