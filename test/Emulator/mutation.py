"""Breaks good PTX in one place at a time, to see whether the emulator notices.

    for mutant in survivors(ptx, run, deletions(ptx)): ...

`run(ptx, seed)` launches the kernel and returns its result as an array, or raises Fault. Any PTX will do.
"""

import re
from dataclasses import dataclass

from Emulator.driver import Fault

# By kind, the instructions that exist only to keep others in order.
ORDERING = {
    "proxy fence": r"fence\.proxy\.",
    "mbarrier fence": r"fence\.mbarrier_init",
    "barrier": r"bar(rier)?(\.cta)?\.(sync|arrive)",
    "cluster barrier": r"barrier\.cluster\.",
    "mbarrier wait": r"mbarrier\.(try|test)_wait",
    "mbarrier arrival": r"mbarrier\.(arrive|expect_tx)",
    "wgmma fence": r"wgmma\.fence",
    "wgmma commit": r"wgmma\.commit_group",
    "wgmma wait": r"wgmma\.wait_group",
    "copy commit": r"cp\.async(\.bulk)?\.commit_group",
    "copy wait": r"cp\.async(\.bulk)?\.wait_",
    "register release": r"setmaxnreg\.dec",
}
# By field of a matrix descriptor, bits to flip.
DESCRIPTOR_FIELDS = {
    "start address": 1,
    "leading offset": 8 << 16,
    "stride offset": 8 << 32,
    "base offset": 1 << 49,
    "swizzle": 3 << 62,
}


@dataclass(frozen=True)
class Mutant:
    """`ptx` with the instruction from `start` to `end`, its guard aside, replaced. No line changes its number."""

    kind: str
    line: int
    start: int
    end: int
    replacement: str

    def apply(self, ptx, replacement=None):
        return ptx[: self.start] + (self.replacement if replacement is None else replacement) + ptx[self.end :]

    def __str__(self):
        return f"{self.kind} at line {self.line}"


def _instructions(ptx, pattern):
    for found in re.finditer(rf"(?<![\w.$]){pattern}[^;\n]*;", ptx):
        if "//" not in ptx[ptx.rfind("\n", 0, found.start()) + 1 : found.start()]:
            yield found[0], (ptx.count("\n", 0, found.start()) + 1, *found.span())


def deletions(ptx):
    """Each fence, wait and arrival taken out. A wait on an mbarrier succeeds at once instead."""
    for kind, pattern in ORDERING.items():
        for text, place in _instructions(ptx, pattern):
            answer = text.replace(",", " ").split()[1] if kind == "mbarrier wait" else None
            yield Mutant(kind, *place, f"mov.pred {answer}, 1;" if answer else "pmevent 0;")


def descriptor_changes(ptx):
    """Each field of each wgmma's descriptors changed, and each operand's major order."""
    for text, place in _instructions(ptx, r"wgmma\.mma_async"):
        opcode, rest = text[:-1].split(None, 1)
        operands = re.findall(r"\{[^}]*\}|[^\s,]+", rest)
        shared = {name: index for name, index in (("A", 1), ("B", 2)) if not operands[index].startswith("{")}

        def having(index, operand, opcode=opcode, operands=operands):
            return f"{opcode} {', '.join([*operands[:index], operand, *operands[index + 1 :]])};"

        for position, (name, index) in enumerate(shared.items()):
            for field, bits in DESCRIPTOR_FIELDS.items():
                change = f".reg .b64 changed; xor.b64 changed, {operands[index]}, {bits:#x};"
                yield Mutant(f"{field} of {name}", *place, f"{{ {change} {having(index, 'changed')} }}")
            if len(operands) > (order := 6 + position):
                yield Mutant(f"major order of {name}", *place, having(order, str(1 - int(operands[order]))))


def verdict(ptx, run, expected, seeds):
    """The fault's message, "changed" if the result is another, or None."""
    for seed in range(seeds):
        try:
            if run(ptx, seed).tobytes() != expected.tobytes():
                return "changed"
        except Fault as fault:
            assert "INVALID_PTX" not in fault.status, f"a mutant must load: {fault}"
            return fault.message
    return None


def survivors(ptx, run, mutants, seeds=4):
    """The mutants of instructions that execute, which were not reported and did not change the result."""
    expected = run(ptx, 0)
    assert verdict(ptx, run, expected, seeds) is None, "the kernel must be good to begin with"
    unnoticed = [mutant for mutant in mutants if not verdict(mutant.apply(ptx), run, expected, seeds)]
    return [mutant for mutant in unnoticed if verdict(mutant.apply(ptx, "trap;"), run, expected, seeds)]
