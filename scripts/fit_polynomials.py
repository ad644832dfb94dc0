"""Prints the fitted coefficients that lib/Target/Elementwise*.cpp hold, constant term first.

Each is a weighted least-squares fit at Chebyshev points, in 150 digits, reweighted towards the minimax one.
"""

import math
from collections.abc import Callable
from decimal import Decimal, getcontext

getcontext().prec = 150
Function = Callable[[Decimal], Decimal]
ONE = Decimal(1)
LN2 = Decimal(2).ln()


def arctan_of_inverse(n: int) -> Decimal:
    return sum((Decimal(-1) ** k / (2 * k + 1) / Decimal(n) ** (2 * k + 1) for k in range(110)), Decimal(0))


ROOT_PI = (16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239)).sqrt()


def erf(x: Decimal) -> Decimal:
    total, term = Decimal(0), x
    for n in range(300):
        total += term / (2 * n + 1)
        term *= -x * x / (n + 1)
    return 2 * total / ROOT_PI


def solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """Gauss-Jordan elimination of a positive definite system, whose last column is the right-hand side."""
    for i in range(len(rows)):
        pivot = [value / rows[i][i] for value in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def fit(name: str, function: Function, weight: Function, end: float, terms: int) -> None:
    points = [Decimal(end * (1 - math.cos(math.pi * (k + 0.5) / 80)) / 2) for k in range(80)]
    rows = [[weight(x) * value for value in (*(x**k for k in range(terms)), function(x))] for x in points]
    emphasis = [ONE] * len(rows)
    for _ in range(12):
        pairs = list(zip(emphasis, rows, strict=True))
        normal = [
            [sum((e * row[i] * row[j] for e, row in pairs), Decimal(0)) for j in range(terms + 1)] for i in range(terms)
        ]
        found = solve(normal)
        errors = [abs(sum(c * a for c, a in zip(found, row, strict=False)) - row[-1]) for row in rows]
        emphasis = [e * error / max(errors) for e, error in zip(emphasis, errors, strict=True)]
    digits = 10 if max(errors) > Decimal("1e-12") else 17
    print(f"// {name}, within {max(errors):.1e}\n{{{', '.join(f'{float(c):.{digits}g}' for c in found)}}}")


def main() -> None:
    for terms in (7, 13):
        fit("erf(x) / x - 1 in x^2", lambda z: erf(z.sqrt()) / z.sqrt() - 1, lambda _: ONE, 1, terms)
    for end, terms, floor in ((3, 7, "1e-6"), (5, 18, "1e-14")):

        def weight(t: Decimal, floor: str = floor) -> Decimal:
            return 1 - erf(t + 1) + Decimal(floor)

        fit("log2(erfc(1 + t))", lambda t: (1 - erf(t + 1)).ln() / LN2, weight, end, terms)
    fit("(2^r - 1) / r", lambda r: ((r * LN2).exp() - 1) / r, lambda r: r / (r * LN2).exp(), 1, 5)


if __name__ == "__main__":
    main()
