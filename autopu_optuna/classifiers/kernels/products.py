"""Small single-precision matrix products, a tile of the result at a time held in registers.

At a perceptron's sizes BLAS spends as long on calls and packing as on arithmetic, and the
compiler does not find these tiles by itself, so they are written as portable LLVM vectors.
The batch, along which the vectors lie, must be a multiple of `LANES`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from autopu_optuna.classifiers.kernels.vector_math import vector_step

LANES = 16
_HEIGHT = 5
_DOT_LANES, _DOT_HEIGHT, _DOT_WIDTH = 8, 4, 3
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class _Matrix:
    """Emits the instructions that read and write a matrix."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        self._array = context.make_array(kind)(context, builder, value)
        self.height, self.width = cgutils.unpack_tuple(builder, self._array.shape)

    def rows_from(self, first: Any, count: int) -> list[Any]:
        """Consecutive row numbers. A tile that overhangs the matrix repeats the last row."""
        builder = self._builder
        last = builder.sub(self.height, first.type(1))
        rows = [builder.add(first, first.type(step)) for step in range(count)]
        return [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]

    def _pointer(self, row: Any, column: Any, kind: Any) -> Any:
        context, builder = self._context, self._builder
        pointer = cgutils.get_item_pointer(
            context,
            builder,
            self._kind,
            self._array,
            [row, column],
            boundscheck=context.enable_boundscheck,
        )
        return builder.bitcast(pointer, kind.as_pointer())

    def load(self, row: Any, column: Any, kind: Any = _FLOAT) -> Any:
        return self._builder.load(self._pointer(row, column, kind), align=4)

    def store(self, row: Any, column: Any, value: Any) -> None:
        self._builder.store(value, self._pointer(row, column, value.type), align=4)


def _matrices(context: Any, builder: Any, signature: Any, arguments: Any) -> list[_Matrix]:
    return [_Matrix(context, builder, signature.args[k], arguments[k]) for k in range(3)]


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INT, len(lanes))(lanes))


def _broadcast(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(_FLOAT, LANES)(None), value, _INT(0))
    return _shuffle(builder, single, single, [0] * LANES)


def _accumulate(builder: Any, total: Any, left: Any, right: Any) -> None:
    product = builder.fmul(left, right, flags=["contract"])
    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)


def _four_sums(builder: Any, vectors: list[Any]) -> Any:
    """The sums of four vectors of eight, as one vector of four."""

    def add_neighbours(left: Any, right: Any) -> Any:
        even = [0, 2, 8, 10, 4, 6, 12, 14]
        odd = [lane + 1 for lane in even]
        return builder.fadd(*(_shuffle(builder, left, right, lanes) for lanes in (even, odd)))

    halves = add_neighbours(add_neighbours(*vectors[:2]), add_neighbours(*vectors[2:]))
    return builder.fadd(*(_shuffle(builder, halves, halves, [*range(k, k + 4)]) for k in (0, 4)))


@intrinsic
def _product_tile(_: Any, a: Any, b: Any, out: Any, row: Any, column: Any, floor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, b, out = _matrices(context, builder, signature, arguments)
        first, column, floor = arguments[3:]
        vector, rows = ir.VectorType(_FLOAT, LANES), out.rows_from(first, _HEIGHT)
        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, b.height) as loop:
            right = b.load(loop.index, column, vector)
            for row, total in zip(rows, totals, strict=True):
                _accumulate(builder, total, _broadcast(builder, a.load(row, loop.index)), right)
        floor = _broadcast(builder, floor)
        for row, value in zip(rows, map(builder.load, totals), strict=True):
            below = builder.fcmp_ordered("<", value, floor)
            out.store(row, column, builder.select(below, floor, value))

    return types.void(a, b, out, types.intp, types.intp, types.float32), emit


@intrinsic
def _dot_tile(_: Any, a: Any, b: Any, out: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, b, out = _matrices(context, builder, signature, arguments)
        rows, columns = (
            a.rows_from(arguments[3], _DOT_HEIGHT),
            b.rows_from(arguments[4], _DOT_WIDTH),
        )
        vector, index = ir.VectorType(_FLOAT, _DOT_LANES), a.width.type
        totals = [[cgutils.alloca_once_value(builder, vector(None)) for _ in rows] for _ in columns]
        with cgutils.for_range_slice(builder, index(0), a.width, index(_DOT_LANES)) as (k, _):
            rights = [b.load(column, k, vector) for column in columns]
            for place, row in enumerate(rows):
                left = a.load(row, k, vector)
                for line, right in zip(totals, rights, strict=True):
                    _accumulate(builder, line[place], left, right)
        for column, line in zip(columns, totals, strict=True):
            sums = _four_sums(builder, [builder.load(total) for total in line])
            for place, row in enumerate(rows):
                out.store(row, column, builder.extract_element(sums, _INT(place)))

    return types.void(a, b, out, types.intp, types.intp), emit


@vector_step
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, floor: np.float32) -> None:
    """out = maximum(a @ b, floor), where the batch is the width of b."""
    for column in range(0, out.shape[1], LANES):
        for row in range(0, len(out), _HEIGHT):
            _product_tile(a, b, out, row, column, floor)


@vector_step
def multiply_transposed(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out = a @ b.T, where the batch is the width of both."""
    for row in range(0, len(a), _DOT_HEIGHT):
        for column in range(0, len(b), _DOT_WIDTH):
            _dot_tile(a, b, out, row, column)
