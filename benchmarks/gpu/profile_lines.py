"""How often the emulator took each block of a kernel's main loop, in PTX or in LLVM IR."""

import itertools
import re

PRODUCT = re.compile(r"mma_async|mma\.sync|call .*mfma")


def blocks_of_ir(lines: list[str]) -> dict[int, list[int]]:
    """Each basic block's first line, with those of its successors."""
    labels = {found[1]: at for at, line in enumerate(lines) if (found := re.match(r"([\w.]+):", line))}
    return {
        start: [labels[name] for line in lines[start:end] for name in re.findall(r"label %([\w.]+)", line)]
        for start, end in itertools.pairwise([0, *labels.values(), len(lines)])
    }


def blocks_of_ptx(lines: list[str]) -> dict[int, list[int]]:
    """The same. Loops inside inline assembly do not count."""
    labels = {found[1]: at for at, line in enumerate(lines) if (found := re.match(r"(\$L__\w+):", line))}
    jumps = {
        at: (labels[found[2]] if found[2] else None, bool(found[1]))
        for at, line in enumerate(lines)
        if (found := re.match(r"\s*(@\S+\s+)?(?:bra(?:\.uni)?\s+(\$L__\w+)|ret);", line))
    }
    starts = sorted({0, *labels.values(), *(at + 1 for at in jumps)})
    successors = {}
    for start, following in itertools.pairwise(starts):
        target, falls_through = jumps.get(following - 1, (None, True))
        successors[start] = [to for to in (target, following if falls_through else None) if to is not None]
    return successors


def shares_of_trips(code: str, counts: list[int]) -> list[float]:
    """For each block of the busiest loop with a product, the share of trips on which it ran."""
    lines = code.splitlines()
    successors = blocks_of_ptx(lines) if ".entry" in code else blocks_of_ir(lines)
    ends = dict(zip(successors, [*list(successors)[1:], len(lines)], strict=True))
    # A wait on a barrier may run many times a trip, so a block counts by its least-run line.
    runs = {start: min((n for n in counts[start:end] if n), default=0) for start, end in ends.items()}
    with_products = [start for start, end in ends.items() if any(PRODUCT.search(line) for line in lines[start:end])]
    busiest = max(with_products, key=runs.__getitem__)

    def reached(edges: dict[int, list[int]]) -> set[int]:
        """Within two steps of a block that runs on every trip, which keeps the loops around this one out."""
        always = {start for start in runs if runs[start] == runs[busiest]}
        near = {to for start in always for to in edges.get(start, [])}
        return always | near | {to for start in near for to in edges.get(start, [])}

    predecessors: dict[int, list[int]] = {}
    for start, targets in successors.items():
        for target in targets:
            predecessors.setdefault(target, []).append(start)
    return [runs[start] / runs[busiest] for start in sorted(reached(successors) & reached(predecessors))]
