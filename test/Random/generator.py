"""Makes a random spec from a seed.

Every spec is well-conditioned by construction (see Sort), so a mismatch with the reference is a fault.
"""

import math
import random
from dataclasses import replace

from case import Case, Definition, Index, Node, Parameter, Size, Sort, brackets
from sequences import Sequences

GRID, EXACT, REAL, SCORE, INTEGER, CONDITION, FIXED = Sort
LETTERS = {"g": GRID, "x": EXACT, "r": REAL, "i": INTEGER, "c": CONDITION}

# The most points of the indices in scope, which bounds a case's time in the emulator.
MOST_POINTS, MOST_POINTS_OF_PRODUCTS = 300_000, 1_500_000

# For each sort, its element-wise forms by the sorts of their operands.
ELEMENTWISE = {
    GRID: {
        "g": ["(-{0})", "abs({0})", "relu({0})", "f16({0})", "bf16({0})", "f8E4M3FN({0})", "f8E5M2({0})"],
        "gg": ["min({0}, {1})", "max({0}, {1})"],
        "cgg": ["where({0}, {1}, {2})"],
        "cg": ["where({0}, {1}, 0)", "where({0}, 0, {1})"],
        "i": ["(({0} mod 17 - 8) * 0.25)"],
    },
    EXACT: {
        "g": ["{0}", "({0} ** 2)", "({0} * 3)"],
        "gg": ["({0} * {1})", "({0} - {1})"],
        "x": [
            *["floor({0})", "ceil({0})", "round({0})", "floor({0} / 3)", "round({0} / 1.5)", "(-{0})", "abs({0})"],
            *["({0} mod 1.5)", "({0} mod -0.75)", "({0} floordiv 0.75)", "f32({0})", "f64({0})"],
            *["exact(f16({0}))", "exact(bf16({0}))", "f8E4M3FN({0})", "f8E4M3FN({0} * 128)", "f8E5M2({0})"],
        ],
        "xx": ["({0} + {1})", "({0} - {1})", "min({0}, {1})", "max({0}, {1})"],
        "xg": ["({0} floordiv {1})", "({0} mod {1})"],
        "xc": ["({0} + {1})", "where({1}, {0}, 0)"],
        "cxx": ["where({0}, {1}, {2})"],
    },
    REAL: {
        "g": ["{0}", "exp({0})", "exp2({0})", "(1.5 ** {0})", "({0} ** 3 / 4)"],
        "x": ["tanh({0} / 4)", "sigmoid({0})", "erf({0} / 8)", "exp(-abs({0}) / 4)"],
        "r": [
            *["(-{0})", "abs({0})", "relu({0})", "silu({0})", "gelu({0})", "sigmoid({0})", "softplus({0})"],
            *["tanh({0})", "erf({0})", "sin({0})", "cos({0})", "exp(-{0} ** 2)", "exp2(min({0}, 1))"],
            *["expm1(min({0}, 1))", "log(2 + {0} ** 2)", "log2(2 + abs({0}))", "log1p(abs({0}))"],
            *["sqrt(1 + {0} ** 2)", "rsqrt(1 + abs({0}))", "((1 + abs({0})) ** -0.7)", "({0} * 0.7)", "({0} / -3)"],
            "f32({0})",
        ],
        "rr": [
            *["({0} + {1})", "({0} - {1} / 2)", "({0} * {1})", "({0} * {1})", "({0} / (1 + {1} ** 2))"],
            *["min({0}, {1})", "max({0}, {1})"],
        ],
        "rc": ["where({1}, {0}, 0)", "({0} * {1})"],
        "crr": ["where({0}, {1}, {2})"],
    },
    INTEGER: {
        "i": [
            *["(-{0})", "abs({0})", "({0} floordiv 7)", "({0} floordiv -4)", "({0} mod 8)", "({0} mod -5)"],
            *["({0} * 1000003)", "({0} * 6364136223846793005)", "({0} + 2147483600)"],
            *["i8({0})", "ui8({0})", "i32({0})", "i64({0})"],
        ],
        "ii": [
            *["({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} floordiv {1})", "({0} mod {1})"],
            *["min({0}, {1})", "max({0}, {1})"],
        ],
        "x": ["i32({0})", "i8({0} * 64)", "ui8({0} * 128)", "i64({0})", "i32({0} * 4294967296.0)"],
        "cc": ["({0} + {1})", "({0} - {1})"],
        "cii": ["where({0}, {1}, {2})"],
    },
    CONDITION: {
        "xx": ["({0} < {1})", "({0} >= {1})", "({0} == {1})"],
        "x": ["({0} > 0)", "(-1 <= {0} < 1)", "i1({0})", "({0} / 3 <= 0.25)"],
        "ii": ["({0} < {1})", "({0} >= {1})"],
        "i": ["({0} mod 3 == 0)", "({0} > 10)", "i1({0} mod 2)"],
        "c": ["(not {0})"],
        "cc": ["({0} and {1})", "({0} or {1})", "({0} == {1})"],
    },
}

# `$b` binds the index, `$j` is its name and `$n` its bound.
REDUCTIONS = {
    GRID: {"g": ["max(max[$b]({0}), -2)", "min(min[$b]({0}), 2)"]},
    EXACT: {
        "gg": ["sum[$b]({0} * {1})"],
        "ggc": ["sum[$b](where({2}, {0} * {1}, 0))", "sum[$b](where({2}, {0}, 0) * {1})"],
        "g": ["sum[$b]({0})"],
        "x": ["max[$b]({0})", "min[$b]({0})", "sum[$b]({0})"],
        "xc": ["max(max[$b](where({1}, {0}, -inf)), -9)"],
    },
    REAL: {
        "rr": ["(sum[$b]({0} * {1}) / sqrt($n + 1))"],
        "gr": ["(sum[$b]({0} * {1}) / sqrt($n + 1))"],
        "gg": ["(sum[$b]({0} * {1}) / sqrt($n + 1))"],
        "rrc": ["(sum[$b](where({2}, {0}, 0) * {1}) / sqrt($n + 1))"],
        "r": ["mean[$b]({0})", "max[$b]({0})", "min[$b]({0})", "prod[$b](1 + tanh({0}) / ($n + 1))"],
    },
    INTEGER: {
        "i": ["sum[$b]({0})", "prod[$b]({0} * 2 + 1)", "max[$b]({0})", "min[$b]({0})", "argmax[$b]({0})"],
        "ii": ["sum[$b]({0} * {1})"],
        "x": ["argmax[$b]({0})", "argmin[$b]({0})"],
        "xc": ["argmax[$b](where({1}, {0}, -inf))"],
        "c": ["sum[$b]({0})", "argmax[$b]({0})"],
    },
    CONDITION: {"c": ["any[$b]({0})", "all[$b]({0})"], "i": ["any[$b]({0} mod 97 == 5)"]},
}

SCANS = {
    EXACT: {"g": ["cumsum[$j]({0})"], "gg": ["cumsum[$j]({0} * {1})"]},
    REAL: {"r": ["(cumsum[$j]({0}) / ($j + 1))", "softmax[$j]({0})"]},
    INTEGER: {"i": ["cumsum[$j]({0})"], "c": ["cumsum[$j]({0})"]},
}

REAL_TYPES = ["f32", "f32", "f16", "f16", "bf16", "bf16", "f8E4M3FN", "f8E5M2", "f64"]
LAYOUTS = ["padded", "misaligned", "transposed", "strided", "reversed"]
SMALL_SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17]
LARGE_SIZES = [24, 31, 32, 33, 40, 48, 63, 64, 64, 65, 72, 96, 100, 128, 128, 129, 192, 200, 256, 257, 520, 1100]
PRODUCT_SIZES = [8, 16, 32, 40, 64, 64, 64, 64, 72, 77, 96, 128, 128, 128, 136, 200, 256, 328]


class Generator(Sequences):
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.parameters, self.definitions = [], []
        self.enclosing = []  # indices whose names are taken, though the value at hand may not read them
        self.tensors = {sort: [] for sort in Sort}  # each a name, and the bound of each dimension
        # Few specs reach the tensor cores and bulk copies by chance.
        self.favours_products = self.chance(0.45)
        types = ["f16", "bf16"] * 4 + ["f32", "f8E4M3FN"] if self.favours_products else REAL_TYPES
        self.types = [self.pick(types) for _ in range(self.pick([1, 1, 1, 2]))]
        self.oddness = self.pick([0, 0, 0.08, 0.25])  # how often a subscript is more than an index
        self.special = self.pick([None] * 8 + ["nan", "inf"])
        self.sizes = [self.size(name) for name in "MNKL"[: self.pick([2, 3, 3, 4]) + self.favours_products]]
        self.sequential = self.pick([0, 0, 0.15, 0.4])  # how often a value is one of sequences.py's
        self.updated = []  # parameters that are written in place
        self.budget = self.pick([2, 3, 5, 8] if self.favours_products else [4, 8, 12, 20])

    def pick(self, choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def size(self, name):
        if self.favours_products:
            value = self.pick([1, 2, 3] if name == "L" else PRODUCT_SIZES)
            return Size(name, value, self.pick([None, None, 4] if name == "L" else [None, None, 1024, 4096]))
        value = 0 if self.chance(0.03) else self.pick(LARGE_SIZES if self.chance(0.6) else SMALL_SIZES)
        return Size(name, value, self.pick([None, None, None, max(value, 1), 64, 1000, 4096]))

    def index(self, scope):
        """A new index, or None if the loops are already long."""
        room = (MOST_POINTS_OF_PRODUCTS if self.favours_products else MOST_POINTS) // math.prod(
            index.cost for index in scope
        )
        fitting = [size for size in self.sizes if size.cost() <= room]
        unused = [size for size in fitting if all(index.bound != size.name for index in scope)]
        names = [name for name in "ijkmnpqrsuvwxyz" if all(i.name != name for i in [*scope, *self.enclosing])]
        if not fitting or not names or len(scope) > 5:
            return None
        size = self.pick(unused if unused and self.chance(0.8) else fitting)
        change = self.pick([" + 3", " - 2", " floordiv 2"]) if self.chance(self.oddness) else ""
        return Index(self.pick(names[:3]), size.name + change, size.cost())

    def subset(self, scope):
        """Mostly with the innermost index, and mostly in order."""
        likely = 0.9 if self.favours_products else 0.65
        chosen = [index for index in scope if self.chance(0.95 if index is scope[-1] else likely)][-4:]
        if self.chance(0.4):
            self.random.shuffle(chosen)
        return chosen

    def subscript(self, index, scope):
        i, n, other = index.name, f"({index.bound})", self.pick(scope).name
        if not self.chance(self.oddness):
            return i
        if self.chance(0.3):
            return f"{self.read(INTEGER, self.subset(scope))} {self.pick([f'mod {n}', f'mod ({n} + 2) - 1', '+ 0'])}"
        return self.pick(
            [
                *[f"{i} + 1", f"{i} - 3", f"{n} - 1 - {i}", f"{i} floordiv 2", f"{i} floordiv 8", f"{i} mod 4"],
                *[f"2 * {i}", f"({i} + 5) mod {n}", f"{i} + {other} - 1", f"{i} - {other}", f"min({i}, 6)", "0", other],
            ]
        )

    def parameter(self, sort, indices):
        name, rank = f"a{len(self.parameters)}", len(indices)
        if sort is CONDITION:
            kind, examples = "i1", self.pick([[], [], ["@ and e0 mod 5 > 1"] if rank else []])
        elif sort is INTEGER:
            kind = self.pick(["i32", "i32", "i64", "i8", "ui8"])
            examples = self.pick([[], ["@ - 50"], ["@ mod 5"], ["(@ - 50) * 43000000"]])
        else:
            kind = self.pick(self.types)
            examples = [] if sort is REAL else ["min(max(round(@ * 4), -8), 8) / 4"]
            if self.special and rank and self.chance(0.5):
                value = self.special if self.special == "nan" else self.pick(["inf", "-inf"])
                place = " and ".join(f"e{n} mod 37 == {self.pick([0, 1, 2])}" for n in range(rank))
                examples = [*examples, f"where({place}, {value}, @)"]
        self.parameters.append(Parameter(name, kind, tuple(index.bound for index in indices), tuple(examples)))
        return name

    def read(self, sort, scope):
        """Of a tensor that exists, if one suits the scope, or else of a new parameter."""
        bounds = {index.bound for index in scope}
        fitting = [(name, shape) for name, shape in self.tensors[sort] if set(shape) <= bounds]
        if fitting and self.chance(0.4):
            name, shape = self.pick(fitting)
            indices = [self.pick([index for index in scope if index.bound == bound]) for bound in shape]
        else:
            indices = self.subset(scope)
            name = self.parameter(sort, indices)
            self.tensors[sort].append((name, [index.bound for index in indices]))
        return Node(sort, name + brackets([self.subscript(index, scope) for index in indices]))

    def define(self, indices, value):
        name = f"t{len(self.definitions)}"
        self.definitions.append(Definition(name, tuple(indices), value))
        self.tensors[value.sort].append((name, [index.bound for index in indices]))
        return name

    def mask(self, scope):
        j, i = scope[-1], self.pick(scope[:-1] or scope)
        if self.chance(0.3):
            limit = f"{self.read(INTEGER, scope[:-1])} mod ({j.bound} + 1)"
            return self.pick([f"({j.name} < {limit})", f"({limit} <= {j.name})", f"({limit} <= {j.name} <= {i.name})"])
        return self.pick(
            [
                *[
                    "({j} <= {i})",
                    "({j} <= {i})",
                    "({j} > {i})",
                    "({j} <= {i} + ({n}) - ({m}))",
                    "(0 <= {i} - {j} < 20)",
                ],
                *["({j} <= {i} or {j} < 5)", "({i} floordiv 16 == {j} floordiv 16)", "(abs({i} - {j}) < 40)"],
                *["({j} >= 70)", "({j} < ({n}) - 3)", "({j} mod 2 == 0)", "(not {i} == {j})", "(2 * {j} + {i} < 90)"],
            ]
        ).format(i=i.name, j=j.name, m=i.bound, n=j.bound)

    def leaf(self, sort, scope):
        if sort is CONDITION and scope and self.chance(0.7):
            return Node(sort, self.mask(scope))
        if sort is INTEGER and scope and self.chance(0.3):
            return Node(sort, self.pick([self.pick(scope).name, self.pick(self.sizes).name]))
        if self.chance(0.04):
            return Node(sort, sort.value)
        return self.read(GRID if sort is EXACT else sort, scope)

    def apply(self, sort, table, scope, index=None):
        letters = self.pick([key for key, forms in table.items() for _ in forms[:4]])
        form = self.pick(table[letters])
        if index:
            form = form.replace("$b", str(index)).replace("$j", index.name).replace("$n", f"max({index.bound}, 0)")
        scopes = [scope] * len(letters)
        if "sum[" in form and "* {1}" in form and len(scope) > 2 and (self.favours_products or self.chance(0.5)):
            # A matrix product: each factor lacks an index of the other.
            lacking = self.random.sample(scope[:-1], 2)
            scopes = [[i for i in scope if i is not lacking[position == 1]] for position in range(len(letters))]
        outside, self.enclosing = self.enclosing, [*self.enclosing, *scope]
        operands = tuple(map(self.value, (LETTERS[letter] for letter in letters), scopes))
        self.enclosing = outside
        return Node(sort, form, operands)

    def value(self, sort, scope, is_root=False):
        outside, self.enclosing = self.enclosing, [*self.enclosing, *scope]
        node = self.any_form(sort, scope, is_root)
        self.enclosing = outside
        return node

    def any_form(self, sort, scope, is_root):
        if not is_root and (self.budget <= 0 or self.chance(0.7 if sort in (GRID, CONDITION) else 0.3)):
            return self.leaf(sort, scope)
        self.budget -= 1
        if scope and self.chance(self.sequential) and (node := self.sequence_form(sort, scope)):
            return node
        if not is_root and self.chance(0.25):
            indices = self.subset(scope)
            name = self.define(indices, self.value(sort, indices, is_root=True))
            return Node(sort, name + brackets([self.subscript(index, scope) for index in indices]))
        index = self.index(scope)
        if index and self.favours_products and sort in (EXACT, REAL) and self.chance(0.7 if is_root else 0.3):
            if sort is REAL and self.chance(0.6):
                return self.pick([self.weighted] * 4 + [self.centred])(scope, index)
            products = {letters: forms for letters, forms in REDUCTIONS[sort].items() if "* {1}" in forms[0]}
            return self.apply(sort, products, [*scope, index], index)
        if index and sort is REAL and self.chance(0.3):
            return self.pick([self.weighted, self.weighted, self.centred])(scope, index)
        if index and self.chance(0.45):
            second = self.index([*scope, index]) if sort is EXACT and self.chance(0.15) else None
            if second:
                forms = {"gg": [f"sum[{index}, {second}]({{0}} * {{1}})"], "x": [f"max[{index}, {second}]({{0}})"]}
                return self.apply(sort, forms, [*scope, index, second])
            return self.apply(sort, REDUCTIONS[sort], [*scope, index], index)
        if scope and sort in SCANS and self.chance(0.1):
            return self.apply(sort, SCANS[sort], scope, self.pick(scope))
        return self.apply(sort, ELEMENTWISE[sort], scope)

    def row(self, outer, index, value):
        """Defines a tensor along `index`, and returns a read of it."""
        indices = [*outer, index]
        return self.define(indices, value) + brackets([i.name for i in indices])

    def statistic(self, outer, form):
        return self.define(outer, Node(FIXED, form)) + brackets([index.name for index in outer])

    def score(self, scope):
        inner = self.index(scope)
        if inner and self.chance(0.85 if self.favours_products else 0.5):
            forms = {"gg": [f"sum[{inner}]({{0}} * {{1}}) {scale}" for scale in ("/ 8", "* 0.25", "* -0.125", "* 2")]}
            score = self.apply(SCORE, forms, [*scope, inner])
        else:
            score = self.apply(SCORE, {"r": ["{0}"], "g": ["{0} * 64", "{0} - 200", "{0} * 4 + 128"]}, scope)
        if self.chance(0.4):
            return Node(SCORE, "where({0}, {1}, -inf)", (self.value(CONDITION, scope), score))
        return score

    def sides(self, scope):
        """The indices of a row's statistics, and of what they weigh."""
        if self.favours_products and len(scope) > 1:
            return tuple([i for i in scope if i is not lacking] for lacking in self.random.sample(scope[-2:], 2))
        return [index for index in scope if self.chance(0.8)], scope

    def weighted(self, scope, j):
        """Reductions under an exponential that is relative to another reduction."""
        outer, scope = self.sides(scope)
        s = self.row(outer, j, self.score([*outer, j]))
        exp = self.pick(["exp", "exp", "exp2"])
        top = self.statistic(outer, self.pick([f"max(max[{j}]({s}), -300)", f"max(-min[{j}](-{s}), -300)"]))
        if "-inf" not in str(self.definitions[-2].value) and self.chance(0.8):
            top = self.statistic(outer, f"max[{j}]({s})")
        p = self.row(outer, j, Node(FIXED, f"{exp}({s} - {top})"))
        total = self.statistic(outer, f"sum[{j}]({p}) + {self.pick(['1e-30', '0.5'])}")
        forms = [
            f"sum[{j}](softmax[{j.name}]({s}) * {{0}})",
            f"sum[{j}](softmax[{j.name}]({s}) * {{0}})",
            f"sum[{j}]({p} / {total} * {{0}})",
            f"(sum[{j}]({p} * {{0}}) / {total})",
            f"max[{j}]({p} / {total} * {{0}})",
            f"(sum[{j}]({p} * {p} * {{0}}) / {total})",
        ]
        alone = [
            f"(max(logsumexp[{j}]({s}), -400) / 100)",
            f"sum[{j}](where({s} > -inf, {p} / {total} * ({top} - {s}), 0))",
            f"(1 / (1 + {total}))",
        ]
        return self.apply(REAL, {"g": forms, "r": forms, "": alone[: self.pick([1, 3])][::-1]}, [*scope, j])

    def centred(self, scope, j):
        """Reductions that depend on a mean or a norm."""
        outer, scope = self.sides(scope)
        rows = {"r": ["{0}"], "g": ["{0}", "{0} + 30"]}
        x, y = (self.row(outer, j, replace(self.apply(REAL, rows, [*outer, j]), sort=FIXED)) for _ in range(2))
        dx, dy = (f"({row} - {self.statistic(outer, f'mean[{j}]({row})')})" for row in (x, y))
        variance = self.statistic(outer, f"mean[{j}]({dx} ** 2)")
        norm = self.statistic(outer, f"rsqrt(mean[{j}]({x} * {x}) + 0.1)")
        root = f"sqrt(max({j.bound}, 1))"
        forms = {
            "": [variance, f"mean[{j}]({dx} * {dy})", f"mean[{j}](abs({dx}))", f"tanh(mean[{j}]({dx} ** 3))"],
            "g": [
                f"(sum[{j}]({dx} * rsqrt({variance} + 0.1) * {{0}}) / {root})",
                f"(sum[{j}]({x} * {norm} * {{0}}) / {root})",
                f"mean[{j}]({dx} ** 2 * {{0}})",
            ],
        }
        along = [index for index in scope if index.bound == j.bound and index not in outer]
        if along:
            forms[""] = [f"({dx.replace(f'{j.name}]', f'{along[0].name}]', 1)} * rsqrt({variance} + 0.1))"]
        return self.apply(REAL, forms, [*scope, j])

    def result(self):
        scope = []
        for _ in range(self.pick([2, 2, 3] if self.favours_products else [0, 1, 1, 2, 2, 2, 2, 3, 3, 4])):
            index = self.index(scope)
            if index and math.prod(i.cost for i in [*scope, index]) <= 30_000:
                scope.append(index)
        scope.sort(key=lambda index: self.favours_products and index.cost > 5)
        sort = self.pick([REAL] * 5 + [EXACT] * 3 + ([] if self.favours_products else [INTEGER] * 2 + [CONDITION]))
        value = self.value(sort, scope, is_root=True)
        casts = {REAL: [t for t in self.types if not t.startswith("f8")], EXACT: REAL_TYPES, INTEGER: ["i32", "i8"]}
        if casts.get(sort) and self.chance(0.5):
            value = Node(FIXED, self.pick(casts[sort]) + "({0})", (value,))
        return self.define(scope, value)

    def case(self):
        results = [self.result() for _ in range(self.pick([1, 1, 1, 2, 3]))]
        if self.chance(0.2):
            results = list(dict.fromkeys([*results, self.pick(self.definitions).name]))
        results = list(dict.fromkeys([*results, *self.updated]))
        changes = tuple(self.random.randrange(1 << 30) for _ in range(self.pick([0, 0, 0, 1, 2, 4])))
        flags = [
            f"--seed={self.seed}",
            *self.pick([[]] * 4 + [["--precision=strict"], ["--precision=fast"]]),
            *self.pick([[]] * 14 + [[f"--layout={layout}"] for layout in LAYOUTS]),
        ]
        return Case(*map(tuple, (self.sizes, self.parameters, self.definitions, results, flags, changes)))


def generate(seed):
    return Generator(seed).case()
