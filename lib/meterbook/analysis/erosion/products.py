"""Matrix products in pieces too small for BLAS to share among threads.

At these sizes threads gain nothing, and on a busy machine waiting for them makes a forecast several
times slower. NumPy has no switch for them.
"""

import numpy as np

PIECE_MULTIPLICATIONS = 200_000  # OpenBLAS starts threads at 262,144


def inner_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`, for two matrices with long rows."""
    total = np.zeros((len(left), len(right)))
    for piece in _pieces(left.shape[1], total.size):
        total += left[:, piece] @ right[:, piece].T
    return total


def mix_rows(mixture: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`mixture @ rows`, for a small matrix and one with long rows."""
    return np.hstack([mixture @ rows[:, piece] for piece in _pieces(rows.shape[1], mixture.size)])


def _pieces(columns: int, multiplications_per_column: int) -> list[slice]:
    width = max(1, PIECE_MULTIPLICATIONS // multiplications_per_column)
    return [slice(start, start + width) for start in range(0, columns, width)]
