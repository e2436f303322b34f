"""Dense linear algebra that the solvers share."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.linalg import get_lapack_funcs, qr

_CHUNK_ROWS = 1024


def chunks(n_rows: int) -> Iterator[slice]:
    """Yield slices of rows that are small enough to stay in the cache."""
    return (slice(start, start + _CHUNK_ROWS) for start in range(0, n_rows, _CHUNK_ROWS))


def take_rows(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `X[rows]` for distinct ascending positions, without a copy if they are all rows."""
    return X if len(rows) == len(X) else X[rows]


def group_columns(mask: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return (rows, columns) for each set of columns that is true in the same rows, if in any."""
    groups: dict[bytes, list[int]] = {}
    for column, rows in enumerate(mask.T):
        if rows.any():
            groups.setdefault(rows.tobytes(), []).append(column)
    return [(np.flatnonzero(mask[:, same[0]]), np.array(same)) for same in groups.values()]


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """Return the lower factor of a symmetric matrix, its diagonal raised if rounding needs that."""
    potrf = get_lapack_funcs("potrf", (matrix,))
    factor, failed = potrf(matrix.T, lower=True)
    jitter = 100 * np.finfo(matrix.dtype).eps
    while failed:
        if jitter > 1:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        raised = matrix + np.diag(jitter * matrix.diagonal())
        factor, failed = potrf(raised.T, lower=True, overwrite_a=True)
        jitter *= 100
    return factor


def is_well_conditioned(matrix: np.ndarray, factor: np.ndarray) -> bool:
    """Tell whether errors of float32's size in a matrix leave its `cholesky` factor useful."""
    unit = factor / np.sqrt(matrix.diagonal())[:, None]
    return get_lapack_funcs("pocon", (unit,))(unit, 1, uplo="L")[0] > 1e-5


def solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a system from its `cholesky` factor."""
    return get_lapack_funcs("potrs", (factor,))(factor, right, lower=True)[0]


def invert_factor(factor: np.ndarray) -> np.ndarray:
    """Return the inverse of a `cholesky` factor."""
    return get_lapack_funcs("trtri", (factor,))(factor, lower=True)[0]


def hash_rows(X: np.ndarray) -> np.ndarray:
    """Return a number for each row that only equal rows share."""
    bits = np.ascontiguousarray(X).view(np.uint64)
    odd = probe(X.shape[1]).view(np.uint64) | np.uint64(1)
    return np.concatenate([(bits[rows] ^ bits[rows] >> 32) @ odd for rows in chunks(len(X))])


def to_row_space(X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return X in an orthonormal basis of its rows, and the basis; None unless X is wide.

    A model with an L2 penalty lies in that space: its coefficients are `basis @ w`.
    """
    if X.shape[1] <= len(X):
        return X, None
    basis, coordinates = qr(X.T, mode="economic", check_finite=False)
    return np.ascontiguousarray(coordinates.T), basis


@lru_cache(maxsize=4)
def probe(size: int) -> np.ndarray:
    """Return a fixed direction that no data are aligned with."""
    return np.random.default_rng(20_090_910).uniform(-1, 1, size)
