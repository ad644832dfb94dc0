"""A random spec, with all that is needed to run it again."""

import re
from dataclasses import dataclass, field
from enum import Enum


class Sort(Enum):
    """What is known of an expression's values. Each function takes only sorts on which it is well-conditioned."""

    GRID = "0.75"  # quarters from -2 to 2, which every real type holds exactly
    EXACT = "1.25"  # exact in f32, in any order of evaluation, so it may be compared, floored or cast
    REAL = "0.3"  # of the order of 1, with rounding errors
    SCORE = "0.6"  # may be far from 0, or -inf; only for exponentials relative to a maximum
    INTEGER = "3"
    CONDITION = "(0 < 1)"
    FIXED = ""  # part of a larger pattern, so not to be replaced


EXACT_SORTS = (Sort.GRID, Sort.EXACT)
# A few rounding errors of a value of the order of 1, for each type that a factor may be rounded to.
ERRORS = {"f64": 1e-12, "f32": 1e-5, "f16": 1e-3, "bf16": 8e-3, "f8E4M3FN": 8e-3, "f8E5M2": 8e-3}
FAST_ERRORS = ERRORS | {"f32": 1e-3, "f8E4M3FN": 0.06, "f8E5M2": 0.12}


@dataclass(frozen=True)
class Node:
    """`form` has {0}, {1}, ... where the operands go."""

    sort: Sort
    form: str
    operands: tuple["Node", ...] = ()

    def __str__(self):
        return self.form.format(*self.operands)


@dataclass(frozen=True)
class Size:
    name: str
    value: int
    typical: int | None = None  # only a dynamic size has one

    def cost(self):
        """A kernel pays for whole tiles, which suit the typical value."""
        return max(self.value, min(self.typical or 0, 32)) + 1


@dataclass(frozen=True)
class Index:
    name: str
    bound: str
    cost: int

    def __str__(self):
        return f"{self.name} < {self.bound}"


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    shape: tuple[str, ...]
    examples: tuple[str, ...]  # each in terms of `@`, the value so far, and the indices e0, e1, ...


@dataclass(frozen=True)
class Definition:
    name: str
    indices: tuple[Index, ...]
    value: Node
    along: str = ""  # of a recurrence
    place: tuple[str, ...] | None = None  # the subscripts of an update

    def __str__(self):
        if self.place is not None:
            return f"update{brackets(self.indices)} {self.name}{brackets(self.place)} = {self.value}"
        return f"{f'recur[{self.along}] ' if self.along else ''}{self.name}{brackets(self.indices)} = {self.value}"


def brackets(items):
    return f"[{', '.join(map(str, items))}]" if items else ""


def words(text):
    return set(re.findall(r"\w+", text))


@dataclass(frozen=True)
class Case:
    sizes: tuple[Size, ...]
    parameters: tuple[Parameter, ...]
    definitions: tuple[Definition, ...]
    results: tuple[str, ...]
    flags: tuple[str, ...]
    # Each seeds one change to the default schedule.
    schedule_changes: tuple[int, ...] = field(default=())

    def used(self):
        """The definitions, parameters and sizes that the results depend on."""
        names, definitions = set(self.results), []
        for definition in reversed(self.definitions):
            if definition.name in names:
                definitions.insert(0, definition)
                names |= words(str(definition))
        parameters = [p for p in self.parameters if p.name in names]
        names |= words(" ".join(" ".join(p.shape + p.examples) for p in parameters))
        return definitions, parameters, [size for size in self.sizes if size.name in names]

    def is_exact(self, result):
        value = next(d.value for d in self.definitions if d.name == result)
        return (value.operands[0] if value.sort is Sort.FIXED and value.operands else value).sort in EXACT_SORTS

    def all_flags(self):
        _, parameters, sizes = self.used()
        # A result that cancels to nearly 0 still has the errors of terms of the order of 1.
        types = {p.type for p in parameters}
        is_fast = "--precision=fast" in self.flags
        errors = [error for kind, error in (FAST_ERRORS if is_fast else ERRORS).items() if kind in types]
        flags = [*self.flags, f"--absolute-tolerance={max(errors, default=ERRORS['f32'])}"]
        flags += [f"--run-size={size.name}={size.value}" for size in sizes if size.typical is not None]
        return flags + [f"--tolerance={result}=0" for result in self.results if self.is_exact(result)]

    def __str__(self):
        definitions, parameters, sizes = self.used()
        dynamic = [size for size in sizes if size.typical is not None]
        declared = [f"{p.name}: {p.type}{brackets(p.shape)}" for p in parameters]
        lines = [
            f"// flags: {' '.join(self.all_flags())}",
            f"nautilus.spec @case({', '.join(declared)})",
            f"    static({', '.join(f'{s.name} = {s.value}' for s in sizes if s.typical is None)})"
            f" dynamic({', '.join(f'{s.name} = {s.typical}' for s in dynamic)}) {{",
        ]
        for p in parameters:
            element = p.name + brackets([f"e{n}" for n in range(len(p.shape))])
            lines += [f"  example {element} = {example.replace('@', element)}" for example in p.examples]
        lines += [f"  {definition}" for definition in definitions]
        return "\n".join([*lines, f"  return {', '.join(self.results)}", "}", ""])
