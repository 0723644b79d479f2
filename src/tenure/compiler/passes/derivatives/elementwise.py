"""The derivatives of elementwise operations. Their Jacobians are diagonal, so one table serves both modes."""

import math
from collections.abc import Callable

from tenure.compiler.passes.derivatives.terms import Term, call, composite, where, zeros

Scaling = Callable[[Term], Term]
# Given the result and the operands, a partial gives the function that scales one operand's tangent.
Partial = Callable[..., Scaling]

_ERF_SLOPE = 2 / math.sqrt(math.pi)


def _times(factor: Callable[..., Term]) -> Partial:
    def partial(*terms: Term) -> Scaling:
        value = factor(*terms)
        return lambda tangent: tangent * value

    return partial


def _over(divisor: Callable[..., Term]) -> Partial:
    """One division then serves all directions."""
    return _times(lambda *terms: 1 / divisor(*terms))


def _same(*_: Term) -> Scaling:
    return lambda tangent: tangent


def _opposite(*_: Term) -> Scaling:
    return lambda tangent: -tangent


def _if_set(_: Term, mask: Term, *choices: Term) -> Scaling:
    return lambda tangent: where(mask, tangent, zeros(()))


def _if_clear(_: Term, mask: Term, *choices: Term) -> Scaling:
    return lambda tangent: where(mask, zeros(()), tangent)


def _share(y: Term, own: Term, other: Term) -> Scaling:
    """The operand that a minimum or a maximum picks gets all, and each of two that tie gets half."""
    loses, weight = call("not_equal", own, y), where(call("equal", other, y), 0.5, 1.0)
    otherwise = where(call("equal", y, y), 0.0, y)
    return lambda tangent: where(loses, otherwise, weight) * where(loses, zeros(()), tangent)


def _side(x: Term) -> Term:
    """The sign, which is 1 at zero."""
    return where(call("equal", x, 0.0), 1.0, call("sign", x))


def direction(x: Term, length: Term) -> Term:
    """`x / length`, or zero if the length is. Its own derivative is not finite there, as it should not be."""

    def quotient(x: Term, length: Term) -> list[Term]:
        return [x / where(call("equal", length, 0.0), 1.0, length)]

    return composite("direction", quotient, x, length)[0]


def _of_base(_: Term, base: Term, exponent: Term) -> Term:
    both_zero = call("minimum", call("equal", base, 0.0), call("equal", exponent, 0.0))
    return exponent * call("power", where(both_zero, 1.0, base), exponent - 1)


def _of_exponent(y: Term, base: Term, _: Term) -> Term:
    return y * call("log", where(call("equal", base, 0.0), 1.0, base))


def _by_square(side: Term, a: Term, b: Term) -> Term:
    length = call("hypot", a, b)  # Its square may leave the range of floats.
    return side / length / length


def _of_sinc(y: Term, x: Term) -> Term:
    """The closed form cancels near zero, where the Taylor series takes over."""
    is_small = call("less", call("absolute", x), 0.125)
    angle, safe = where(is_small, x, 0.0) * math.pi, where(is_small, 1.0, x)
    *lower, highest = ((-1) ** k * 2 * k / math.factorial(2 * k + 1) for k in range(1, 8))
    square = angle * angle
    series = square * highest + lower.pop()
    for coefficient in reversed(lower):
        series = series * square + coefficient
    return where(is_small, series * angle * math.pi, (call("cos", safe * math.pi) - y) / safe)


def _expit(x: Term) -> Term:
    return composite("expit", lambda x: [1 / (1 + call("exp", -x))], x)[0]


def _sinh(x: Term) -> Term:
    return (call("expm1", x) - call("expm1", -x)) * 0.5


def _gap(a: Term, b: Term) -> Term:
    """`a - b`, where equal infinities differ by nothing."""
    return where(call("equal", call("absolute", a) * call("equal", a, b), math.inf), 0.0, a - b)


# For each operand its partial, or None if the result is piecewise constant in it.
PARTIALS: dict[str, tuple[Partial | None, ...]] = {
    **dict.fromkeys(("sign", "floor", "rint", "convert"), (None,)),
    "copy": (_same,),
    "negative": (_opposite,),
    "absolute": (_times(lambda y, x: _side(x)),),
    "sqrt": (_times(lambda y, x: 0.5 / y),),
    "cbrt": (_over(lambda y, x: 3 * y * y),),
    "exp": (_times(lambda y, x: y),),
    "exp2": (_times(lambda y, x: y * math.log(2)),),
    "expm1": (_times(lambda y, x: call("exp", x)),),
    "log": (_over(lambda y, x: x),),
    "log2": (_over(lambda y, x: x * math.log(2)),),
    "log10": (_over(lambda y, x: x * math.log(10)),),
    "log1p": (_over(lambda y, x: 1 + x),),
    "sin": (_times(lambda y, x: call("cos", x)),),
    "cos": (_times(lambda y, x: -call("sin", x)),),
    "tan": (_times(lambda y, x: 1 + y * y),),
    "tanh": (_times(lambda y, x: (1 - y) * (1 + y)),),
    "arcsin": (_over(lambda y, x: call("sqrt", (1 - x) * (1 + x))),),
    "arccos": (_over(lambda y, x: -call("sqrt", (1 - x) * (1 + x))),),
    "arctan": (_over(lambda y, x: 1 + x * x),),
    "add": (_same, _same),
    "subtract": (_same, _opposite),
    "multiply": (_times(lambda y, a, b: b), _times(lambda y, a, b: a)),
    "divide": (_over(lambda y, a, b: b), _times(lambda y, a, b: -y * (1 / b))),
    **dict.fromkeys(("minimum", "maximum"), (_share, lambda y, a, b: _share(y, b, a))),
    "copysign": (_times(lambda y, a, b: _side(a) * call("copysign", 1.0, b)), None),
    "power": (_times(_of_base), _times(_of_exponent)),
    "arctan2": (_times(lambda y, a, b: _by_square(b, a, b)), _times(lambda y, a, b: _by_square(-a, a, b))),
    "hypot": (_times(lambda y, a, b: direction(a, y)), _times(lambda y, a, b: direction(b, y))),
    "fmod": (_same, _times(lambda y, a, b: call("rint", (y - a) / b))),
    "where": (None, _if_set, _if_clear),
    "singular_where": (None, _same),
    # These are composites, whose decompositions are longer, and have kinks where the functions do not.
    "stop_gradient": (None,),
    "direction": (_over(lambda y, x, length: length), _times(lambda y, x, length: -y / length)),
    "sinh": (_times(lambda y, x: call("exp", x - math.log(2)) + call("exp", -x - math.log(2))),),
    "cosh": (_times(lambda y, x: _sinh(x)),),
    "arcsinh": (_over(lambda y, x: call("hypot", x, 1.0)),),
    "arccosh": (_over(lambda y, x: call("sqrt", x - 1) * call("sqrt", x + 1)),),
    "arctanh": (_over(lambda y, x: (1 - x) * (1 + x)),),
    "logaddexp": (_times(lambda y, a, b: _expit(_gap(a, b))), _times(lambda y, a, b: _expit(_gap(b, a)))),
    "sinc": (_times(_of_sinc),),
    "expit": (_times(lambda y, x: y * _expit(-x)),),
    "erf": (_times(lambda y, x: call("exp", -x * x) * _ERF_SLOPE),),
    "erfc": (_times(lambda y, x: call("exp", -x * x) * -_ERF_SLOPE),),
    "erfinv": (_times(lambda y, x: call("exp", y * y) / _ERF_SLOPE),),
    "erfcinv": (_times(lambda y, x: call("exp", y * y) / -_ERF_SLOPE),),
    "ndtr": (_times(lambda y, x: call("exp", x * x * -0.5) / math.sqrt(math.tau)),),
    "ndtri": (_times(lambda y, x: call("exp", y * y * 0.5) * math.sqrt(math.tau)),),
}
