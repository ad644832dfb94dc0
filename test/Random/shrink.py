"""Makes a failing case small. Each step keeps every expression's sort, and so the case stays well-conditioned."""

from dataclasses import replace

from case import Node, Sort


def replaced(items, position, *new):
    return (*items[:position], *new, *items[position + 1 :])


def descendants(node):
    for operand in node.operands:
        yield operand
        yield from descendants(operand)


def simpler_nodes(node):
    if node.sort is not Sort.FIXED and node.form != node.sort.value:
        yield Node(node.sort, node.sort.value)
        allowed = (node.sort, Sort.GRID) if node.sort in (Sort.EXACT, Sort.REAL, Sort.SCORE) else (node.sort,)
        yield from (below for below in descendants(node) if below.sort in allowed)
    for position, operand in enumerate(node.operands):
        for simpler in simpler_nodes(operand):
            yield replace(node, operands=replaced(node.operands, position, simpler))


def simpler_cases(case):
    """The boldest come first. Some use an index out of scope; the parser refuses those."""
    definitions, parameters, sizes = case.used()
    for position in range(len(case.schedule_changes)):
        yield replace(case, schedule_changes=replaced(case.schedule_changes, position))
    for definition in definitions:
        if len(case.results) > 1 or definition.name != case.results[0]:
            yield replace(case, results=(definition.name,))
    for definition in reversed(definitions):
        position = case.definitions.index(definition)
        values = list(simpler_nodes(definition.value))
        if definition.name in case.results and definition is definitions[-1]:
            values = [*definition.value.operands, *values]
        for value in values:
            yield replace(case, definitions=replaced(case.definitions, position, replace(definition, value=value)))
    for size in sizes:
        smaller = [replace(size, value=value) for value in (1, 2, 8, size.value // 2) if value < size.value]
        for other in [replace(size, typical=None), *smaller]:
            yield replace(case, sizes=replaced(case.sizes, case.sizes.index(size), other))
    for parameter in parameters:
        plain = replace(parameter, examples=tuple(e for e in parameter.examples if not e.startswith("where")))
        yield replace(case, parameters=replaced(case.parameters, case.parameters.index(parameter), plain))
    for position in range(1, len(case.flags)):
        yield replace(case, flags=replaced(case.flags, position))


def shrink(case, still_fails, most_trials=250):
    tried = {(str(case), case.schedule_changes)}
    while True:
        for candidate in simpler_cases(case):
            key = (str(candidate), candidate.schedule_changes)
            if len(tried) > most_trials:
                return case
            if key not in tried and (tried.add(key) or still_fails(candidate)):
                case = candidate
                break
        else:
            return case
