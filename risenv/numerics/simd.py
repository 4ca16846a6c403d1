"""A 16-lane vector type for numba.

The hot loops are short, and LLVM's auto-vectoriser leaves most of them scalar. With this type they say
what they mean: arithmetic works lane by lane, a plain number stands for 16 copies of itself, and LLVM maps
each vector to the registers that the CPU has. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_INDEX = ir.IntType(32)


class Vector(types.Type):
    """The numba type of `LANES` numbers of one type."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(picks)), picks))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    blank = ir.Constant(context.get_value_type(wanted), None)
    first = builder.insert_element(blank, context.cast(builder, value, given, wanted.dtype), _INDEX(0))
    return _shuffle(builder, first, blank, [0] * LANES)


def _define_operator(function: Callable[..., Any], on_floats: str, on_integers: str) -> None:
    def result(left: Any, right: Any) -> Vector | None:
        vectors = {side for side in (left, right) if isinstance(side, Vector)}
        return vectors.pop() if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.return_type
        sides = zip(args, signature.args, strict=True)
        left, right = (_as_vector(context, builder, value, given, vector) for value, given in sides)
        if isinstance(vector.dtype, types.Float):
            return getattr(builder, on_floats)(left, right, flags=["contract"])
        return getattr(builder, on_integers)(left, right)

    type_callable(function)(lambda context: result)
    for sides in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *sides)(lower)


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul", "mul")
_define_operator(operator.truediv, "fdiv", "")
_define_operator(operator.xor, "", "xor")
_define_operator(operator.and_, "", "and_")
_define_operator(operator.rshift, "", "lshr")


def _llvm_function(name: str) -> Any:
    @intrinsic
    def function(typing: Any, vector: Vector) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(args[0].type, [args[0].type])
            full_name = f"llvm.{name}.v{LANES}f{vector.dtype.bitwidth}"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), args)

        return vector(vector), lower

    return function


sqrt = _llvm_function("sqrt")
rint = _llvm_function("rint")
fabs = _llvm_function("fabs")


@intrinsic
def is_double(typing: Any, vector: Vector) -> Any:
    """Whether the lanes are float64: a constant, so branches on it cost nothing."""
    answer = vector.dtype == types.float64
    return types.boolean(vector), lambda context, *_: context.get_constant(types.boolean, answer)


@intrinsic
def convert(typing: Any, value: Any, dtype: Any) -> Any:
    """A vector of `dtype` from a number, or from a vector of floats or of unsigned integers."""
    wanted = Vector(dtype.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(value, Vector) or value == wanted:
            return _as_vector(context, builder, args[0], value, wanted)
        if isinstance(value.dtype, types.Float):
            instruction = "fptrunc" if value.dtype == types.float64 else "fpext"
        else:
            instruction = "uitofp" if isinstance(wanted.dtype, types.Float) else "trunc"
        return getattr(builder, instruction)(args[0], context.get_value_type(wanted))

    return wanted(value, dtype), lower


@intrinsic
def reinterpret(typing: Any, vector: Vector, dtype: Any) -> Any:
    """The same bits as another type of the same width."""
    wanted = Vector(dtype.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(wanted))

    return wanted(vector, dtype), lower


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """The address of flat item `args[1]` of the contiguous array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + LANES]` of a contiguous real array."""
    vector = Vector(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = context.get_value_type(vector)
        return builder.load(_address(context, builder, signature, args, lanes), align=1, typ=lanes)

    return vector(array, types.intp), lower


@intrinsic
def store(typing: Any, array: Any, start: Any, vector: Vector) -> Any:
    """Write a vector where `load` reads it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return (types.void(array, types.intp, vector), lower) if vector.dtype == array.dtype else None


_PAIRS = ir.VectorType(ir.FloatType(), 2 * LANES)


def _whole_or_part(builder: Any, count: Any) -> Any:
    return builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), likely=True)


@intrinsic
def load_complex(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """The real and imaginary parts of `count` complex64 items, `LANES` at most; other lanes are zero."""
    parts = types.UniTuple(Vector(types.float32), 2)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = _address(context, builder, signature, args, _PAIRS)
        with _whole_or_part(builder, args[2]) as (if_whole, if_part):
            with if_whole:
                whole, whole_block = builder.load(source, align=1, typ=_PAIRS), builder.block
            with if_part:
                slot = cgutils.alloca_once_value(builder, ir.Constant(_PAIRS, None))
                cgutils.raw_memcpy(builder, slot, source, args[2], itemsize=8)
                part, part_block = builder.load(slot), builder.block
        pairs = builder.phi(_PAIRS)
        pairs.add_incoming(whole, whole_block)
        pairs.add_incoming(part, part_block)
        halves = [_shuffle(builder, pairs, pairs, list(range(first, 2 * LANES, 2))) for first in (0, 1)]
        return context.make_tuple(builder, parts, halves)

    return (parts(array, types.intp, types.intp), lower) if array.dtype == types.complex64 else None


@intrinsic
def store_complex(typing: Any, array: Any, start: Any, count: Any, real: Vector, imag: Vector) -> Any:
    """Write where `load_complex` reads."""
    part = Vector(types.float32)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _address(context, builder, signature, args, _PAIRS)
        pairs = _shuffle(builder, args[3], args[4], [i // 2 + i % 2 * LANES for i in range(2 * LANES)])
        with _whole_or_part(builder, args[2]) as (if_whole, if_part):
            with if_whole:
                builder.store(pairs, target, align=1)
            with if_part:
                cgutils.raw_memcpy(builder, target, cgutils.alloca_once_value(builder, pairs), args[2], 8)

    signature = types.void(array, types.intp, types.intp, part, part)
    return (signature, lower) if array.dtype == types.complex64 else None
