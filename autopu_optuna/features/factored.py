"""A sparse matrix in which rows with the same text share one copy of its terms."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array, hstack

from autopu_optuna.arrays import Floats, Indices

Block: TypeAlias = tuple[Indices | None, Any]


@dataclass(frozen=True, eq=False)
class Factored:
    """Blocks side by side. In a block `(cells, matrix)`, row i is row `cells[i]` of the matrix.

    Where `cells` is None, it is the matrix's row i.
    """

    blocks: tuple[Block, ...]

    def __len__(self) -> int:
        cells, matrix = self.blocks[0]
        return matrix.shape[0] if cells is None else len(cells)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), sum(matrix.shape[1] for _, matrix in self.blocks)

    @property
    def nbytes(self) -> int:
        return sum(m.nbytes if isinstance(m, np.ndarray) else 12 * m.nnz for _, m in self.blocks)

    def __getitem__(self, rows: Indices) -> "Factored":
        return Factored(
            tuple(
                (None, m[rows]) if cells is None else (cells[rows], m) for cells, m in self.blocks
            )
        )

    def times(self, slopes: Floats) -> Floats:
        """`X @ slopes`."""
        total, start = np.zeros(len(self)), 0
        for cells, matrix in self.blocks:
            own = slopes[start : (start := start + matrix.shape[1])]
            # Unlike BLAS, einsum rounds a row the same way wherever it stands.
            sums = (
                np.einsum("ij,j->i", matrix, own)
                if isinstance(matrix, np.ndarray)
                else matrix @ own
            )
            total += sums if cells is None else sums[cells]
        return total

    def sums(self, weights: Floats) -> Floats:
        """`weights @ X`."""
        return np.concatenate(
            [
                m.T @ (weights if cells is None else np.bincount(cells, weights, m.shape[0]))
                for cells, m in self.blocks
            ]
        )

    def to_csr(self) -> Any:
        own = [m if cells is None else m[cells] for cells, m in self.blocks]
        return csr_array(hstack([*map(csr_array, own)]))

    def squared(self) -> "Factored":
        return Factored(tuple((cells, matrix * matrix) for cells, matrix in self.blocks))
