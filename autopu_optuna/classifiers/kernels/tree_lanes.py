"""Short SIMD vectors for the tree kernels, whose loops LLVM does not vectorise by itself.

They are LLVM's portable vector types, so they compile on any CPU and give the same results on
each. Operators work lane by lane; a scalar on the right stands for that value in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any

WIDTH = 8
_INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int = WIDTH) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(picks))(picks))


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    blank = context.get_value_type(lanes)(None)
    scalar = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(blank, scalar, _INT32(0))
    return _shuffle(builder, first, blank, [0] * lanes.count)


def _compare(builder: Any, dtype: Any, symbol: str, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if isinstance(dtype, types.Float) else builder.icmp_signed
    return compare(symbol, left, right)


def _define(function: Callable[..., Any], integer: str, real: str = "") -> None:
    """Give an operator its LLVM instructions, or its comparison symbol."""
    is_comparison = not integer.isidentifier()

    def result_type(left: Any, right: Any) -> Any:
        if not isinstance(left, Lanes) or (isinstance(right, Lanes) and right != left):
            return None
        return Lanes(types.boolean, left.count) if is_comparison else left

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, given = signature.args
        right = _spread(context, builder, args[1], given, lanes)
        if is_comparison:
            return _compare(builder, lanes.dtype, integer, args[0], right)
        name = real if isinstance(lanes.dtype, types.Float) else integer
        return getattr(builder, name)(args[0], right)

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, Lanes, types.Any)(generate)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "sdiv", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.rshift, "lshr")
_define(operator.lt, "<")
_define(operator.le, "<=")
_define(operator.gt, ">")
_define(operator.ge, ">=")


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, count: int) -> Any:
    """A pointer to `count` items from flat position `at`, checked when numba checks bounds."""
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for position in (at, builder.add(at, at.type(count - 1))):
            cgutils.do_boundscheck(context, builder, position, view.nitems)
    item = context.get_data_type(array_type.dtype)
    pointee = item if count == 1 else ir.VectorType(item, count)
    return builder.bitcast(builder.gep(view.data, [at]), pointee.as_pointer())


def _lanes_of(array: Any) -> Lanes:
    return Lanes(array.dtype, 256 // array.dtype.bitwidth)


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """256 bits of a C-ordered array, from flat position `at`."""
    lanes = _lanes_of(array)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(
            _address(context, builder, array, args[0], args[1], lanes.count), align=4
        )

    return lanes(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(
            args[2], _address(context, builder, array, args[0], args[1], vector.count), align=4
        )

    return types.void(array, types.intp, _lanes_of(array)), generate


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for a cache line early. Unlike a load, this may lie past the array's end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        pointer = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.intp), generate


@intrinsic
def gather(typing: Any, matrix: Any, rows: Any, column: Any) -> Any:
    """`matrix[rows, column]` of a C-ordered matrix. With one dimension, `matrix[rows + column]`."""
    lanes = Lanes(matrix.dtype, rows.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = context.make_array(matrix)(context, builder, args[0]).shape
        width = builder.extract_value(shape, 1) if matrix.ndim == 2 else args[2].type(1)
        result = context.get_value_type(lanes)(None)
        for index in map(_INT32, range(lanes.count)):
            row = builder.zext(builder.extract_element(args[1], index), width.type)
            at = builder.add(builder.mul(row, width), args[2])
            item = builder.load(_address(context, builder, matrix, args[0], at, 1))
            result = builder.insert_element(result, item, index)
        return result

    return lanes(matrix, rows, types.intp), generate


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    lanes = Lanes(value, 256 // value.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], value, lanes)

    return lanes(value), generate


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return Lanes(types.int32)(), lambda *_: ir.VectorType(_INT32, WIDTH)(list(range(WIDTH)))


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return vector.dtype(vector, types.intp), generate


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Either alternative may be a scalar."""
    lanes = next((each for each in (chosen, other) if isinstance(each, Lanes)), None)
    lanes = lanes or Lanes(chosen, mask.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _spread(context, builder, args[1], chosen, lanes)
        return builder.select(args[0], first, _spread(context, builder, args[2], other, lanes))

    return lanes(mask, chosen, other), generate


@intrinsic
def as_floats(typing: Any, vector: Any) -> Any:
    lanes = Lanes(types.float32, vector.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(lanes))

    return lanes(vector), generate


@intrinsic
def running_sum(typing: Any, vector: Any) -> Any:
    """Prefix sums of eight integers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, zero = args[0], args[0].type(None)
        # Lane 8 is a zero. Summing within each half first needs only cheap shuffles.
        for picks in ([8, 0, 1, 2, 8, 4, 5, 6], [8, 8, 0, 1, 8, 8, 4, 5], [8, 8, 8, 8, 3, 3, 3, 3]):
            total = builder.add(total, _shuffle(builder, total, zero, picks))
        return total

    return vector(vector), generate


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The largest lane of a vector that holds no NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        best = args[0]
        for distance in (4, 2, 1):
            other = _shuffle(builder, best, best, [index ^ distance for index in range(WIDTH)])
            best = builder.select(_compare(builder, vector.dtype, ">", other, best), other, best)
        return builder.extract_element(best, _INT32(0))

    return vector.dtype(vector), generate


@intrinsic
def as_bits(typing: Any, mask: Any) -> Any:
    """Eight flags as a byte, with lane 0 lowest."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero 64-bit word."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), generate
