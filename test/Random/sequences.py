"""The generator's forms for recurrences, updates, segments, and causal sums that can be cut into chunks."""

from case import Definition, Index, Node, Parameter, Sort, brackets

GRID, EXACT, REAL, SCORE, INTEGER, CONDITION, FIXED = Sort

# `@` is the step before. Each real form forgets an error, and each exact one stays exact.
STEPS = {
    REAL: {"r": ["0.5 * @ + {0}", "tanh(@) * 0.7 + {0}"], "rr": ["sigmoid({1}) * 0.9 * @ + {0}"]},
    GRID: {"g": ["min(max(@ + {0}, -2), 2)", "f16(max(-@, {0}))"], "gc": ["where({1}, {0}, @)"]},
    INTEGER: {"i": ["i64(@ * 31 + {0})", "i8(@ - {0} mod 64)"], "c": ["i32(where({0}, 0, @ + 1))"]},
    CONDITION: {"c": ["i1(@ == {0})"]},
}

OVER_SEGMENTS = {
    EXACT: {"g": ["sum[$s]({0})", "max(max[$s]({0}), -9)"], "gg": ["sum[$s]({0} * {1})"]},
    REAL: {"r": ["(sum[$s]({0}) / sqrt($n + 1))"], "gg": ["sum[$b](softmax[$j in $o]({0}) * {1})"]},
    INTEGER: {"g": ["argmax[$s]({0})", "argmin[$s]({0})"], "i": ["min[$s]({0})", "prod[$s]({0} * 2 + 1)"]},
    CONDITION: {"c": ["any[$s]({0})", "all[$s]({0})"]},
}


class Sequences:
    def sequence_form(self, sort, scope):
        """None if the form that is drawn does not suit."""
        return self.pick([self.recurrence, self.update, self.segments, self.causal_sum])(sort, scope)

    def filled(self, forms, **words):
        def fill(form):
            for word, text in words.items():
                form = form.replace("@" if word == "before" else f"${word}", text)
            return form

        return {letters: [fill(form) for form in each] for letters, each in forms.items()}

    def recurrence(self, sort, scope):
        indices = self.subset(scope)
        if sort not in STEPS or not indices:
            return None
        along = self.pick(indices)
        at = [f"{i.name} - {self.pick([1, 1, 1, 2])}" if i is along else i.name for i in indices]
        before = "$self" + brackets(at)
        others = [position for position, index in enumerate(indices) if index is not along]
        # A step that reads other elements takes a launch, so there must not be too many.
        if others and along.cost < 80 and self.chance(0.4):
            position, inner = self.pick(others), self.index(scope)
            mixes = sort is REAL and inner and self.chance(0.6)
            at[position] = inner.name if mixes else f"{at[position]} + 1"
            before = "$self" + brackets(at)
            before = f"(sum[{inner}]({before}) / ({inner.bound} + 9))" if mixes else before
        step = self.apply(sort, self.filled(STEPS[sort], before=before), indices)
        name = f"t{len(self.definitions)}"
        value = Node(sort, step.form.replace("$self", name), step.operands)
        self.definitions.append(Definition(name, tuple(indices), value, along.name))
        return Node(sort, name + brackets([self.subscript(index, scope) for index in indices]))

    def update(self, sort, scope):
        """Of a tensor that other lines may read, before and after. No two points write one element."""
        if sort not in (GRID, EXACT, REAL):
            return None
        indices = self.subset(scope)
        read = self.read(GRID, indices)
        name = read.form.partition("[")[0]
        bounds = dict(self.tensors[GRID])[name]
        costs = {index.bound: index.cost for index in scope}
        own = [Index(f"w{d}", bound, costs.get(bound, 1)) for d, bound in enumerate(bounds)]
        place, used = [], []
        for index in own:
            i, n = index.name, f"({index.bound})"
            if self.chance(0.2):
                place.append(f"{self.read(INTEGER, [])} mod ({n} + 1)")
                continue
            used.append(index)
            forms = [
                i,
                i,
                i,
                f"{n} - 1 - {i}",
                f"{i} - 3",
                f"2 * {i} + 1",
                f"({i} + {{0}} mod 9) mod {n}",
                f"where({{1}}, {i}, -1)",
            ]
            place.append(self.pick(forms).format(self.read(INTEGER, []), self.read(CONDITION, [index])))
        value = self.value(GRID, used)
        self.definitions.append(Definition(name, tuple(used), value, place=tuple(place)))
        if any(parameter.name == name for parameter in self.parameters):
            self.updated.append(name)
        return Node(sort, read.form)

    def segments(self, sort, scope):
        index = self.index(scope)
        if sort not in OVER_SEGMENTS or not index:
            return None
        outer, name = self.pick(scope), f"a{len(self.parameters)}"
        steps = self.pick([f"e0 * ({index.bound}) floordiv 3", "e0 * e0 * 7", "@ - 20"])
        self.parameters.append(Parameter(name, "i32", (self.pick(["4", outer.bound]),), (steps,)))
        offsets = f"{name}[{self.pick([outer.name, f'segment({name}, {outer.name})'])}]"
        forms = self.filled(OVER_SEGMENTS[sort], s=f"{index} in {offsets}", o=offsets)
        return self.apply(sort, forms, [*scope, index], index)

    def causal_sum(self, sort, scope):
        row, free = self.pick(scope), self.index(scope)
        if sort is not REAL or not free or row.cost > 4 * free.cost:
            return None
        key = Index(free.name, row.bound, row.cost)
        others, i, j = [index for index in scope if index is not row], row.name, key.name
        late, early = self.pick([(i, j), (i, j), (j, i)])
        outside, self.enclosing = self.enclosing, [*self.enclosing, *scope, key]
        factors = [self.pick([f"{self.read(GRID, self.subset(scope))}", "1"])]
        if (inner := self.index([*scope, key])) and self.chance(0.7):
            batch = others[:-1]
            left, right = (self.read(GRID, [*batch, side, inner]) for side in (row, key))
            factors.append(f"sum[{inner}]({left} * {right}) / sqrt({inner.bound} + 3)")
        if self.chance(0.6):
            logs = self.read(GRID, [*others[:-1], row])
            levels = self.pick([f"cumsum[{i}](-abs({logs}) * {self.pick([0.0625, 8])})", f"{logs} / 4", f"-{i} / 16"])
            at = self.row(others[:-1], row, Node(FIXED, levels))
            decay = " - ".join(at.replace(f"{i}]", f"{name}]") for name in (late, early))
            factors.append(self.pick([f"exp({decay})", f"0.9 ** ({late} - {early})", f"exp2(({early} - {late}) / 8)"]))
        self.enclosing = outside
        mask = self.pick([f"{early} <= {late}", f"{early} < {late}", f"{late} - {early} >= 0"])
        form = f"(sum[{key}](where({mask}, {' * '.join(factors)}, 0) * {{0}}) / sqrt(abs({row.bound}) + 1))"
        outside, self.enclosing = self.enclosing, [*self.enclosing, *scope]
        values = self.value(self.pick([GRID, REAL]), [*others, key])
        self.enclosing = outside
        return Node(REAL, form, (values,))
