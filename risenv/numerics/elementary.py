"""Sine, cosine, logarithm, powers and complex products on vectors, which libm would take lane by lane."""

import math
from typing import Any

import numpy as np

from risenv.arrays import ComplexArray
from risenv.numerics.jit import inlined
from risenv.numerics.simd import (
    LANES,
    convert,
    fabs,
    is_double,
    load_complex,
    reinterpret,
    rint,
    store_complex,
)

# Taylor coefficients in quarter turns. Within an eighth of a turn, 5 terms fill float32 and 7 give 4e-13.
_COSINE = np.array([(-1) ** n * (math.pi / 2) ** (2 * n) / math.factorial(2 * n) for n in range(7)])
_SINE = np.array([(-1) ** n * (math.pi / 2) ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(7)])
_EXP2 = np.array([math.log(2) ** n / math.factorial(n) for n in range(7)])
_ROOT_HALF_BITS = 0x3F3504F3
_MANTISSA = (1 << 23) - 1


@inlined
def product(a_re: Any, a_im: Any, b_re: Any, b_im: Any) -> tuple[Any, Any]:
    """The parts of a·b."""
    return a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re


@inlined
def phasor(turns: Any, dtype: Any) -> tuple[Any, Any]:
    """The parts of exp(j2π·turns) as `dtype`. Whole turns are dropped first, in the precision of `turns`."""
    quarters = (turns - rint(turns)) * 4.0
    nearest = rint(quarters)
    rest = convert(quarters - nearest, dtype)
    square = rest * rest
    last = 6 if is_double(rest) else 4
    cosine, sine = convert(_COSINE[last], dtype), convert(_SINE[last], dtype)
    for term in range(last):
        cosine = cosine * square + _COSINE[last - 1 - term]
        sine = sine * square + _SINE[last - 1 - term]
    quadrant = convert(nearest, dtype)  # from −2 to 2, where j^q = 1 − |q| + jq(2 − |q|)
    size = fabs(quadrant)
    return product(cosine, sine * rest, 1.0 - size, quadrant * (2.0 - size))


@inlined
def log(x: Any) -> Any:
    """The natural logarithm of positive float32 lanes."""
    bits = reinterpret(x, np.uint32) + ((127 << 23) - _ROOT_HALF_BITS)
    exponent = convert(bits >> 23, np.float32) - 127.0
    mantissa = reinterpret((bits & _MANTISSA) + _ROOT_HALF_BITS, np.float32)  # from √½ to √2
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    return exponent * math.log(2) + s * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@inlined
def power(base: Any, exponent: float) -> Any:
    """base^exponent for float32 lanes from 0 to 1."""
    twos = log(fabs(base) + 1e-12) * (exponent / math.log(2))
    whole = rint(twos)
    rest, series = twos - whole, convert(_EXP2[6], np.float32)
    for term in range(6):
        series = series * rest + _EXP2[5 - term]
    biased = reinterpret(whole + (2.0**23 + 127), np.uint32)  # its low bits are the float's exponent field
    return series * reinterpret(biased * (1 << 23), np.float32)


@inlined
def multiply(out: ComplexArray, left: ComplexArray, right: ComplexArray) -> None:
    """`out = left * right` for contiguous complex64 arrays of one size; `out` may be either."""
    for start in range(0, out.size, LANES):
        count = out.size - start
        left_re, left_im = load_complex(left, start, count)
        right_re, right_im = load_complex(right, start, count)
        re, im = product(left_re, left_im, right_re, right_im)
        store_complex(out, start, count, re, im)
