"""Changes a schedule at random, as a user might edit one. The compiler may refuse the result, but not miscompile it."""

import random
import re

EXTENTS = [1, 2, 4, 8, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128, 128, 176, 192, 256]


def quoted(names):
    return "[" + ", ".join(f'"{name}"' for name in names) + "]"


def set_field(decision, name, value):
    """`decision` is the text between the angle brackets of one attribute. A value of None removes the field."""
    rest = re.sub(rf"(^|,)\s*{name} = (\[.*?\]|\{{.*?\}}|[^,]*)", "", decision).lstrip(", ")
    return ", ".join(filter(None, [rest, value is not None and f"{name} = {value}"]))


def change_fusion(chance, decision, definitions):
    names = chance.sample(definitions, chance.randint(1, min(3, len(definitions))))
    field = chance.choice(["stored", "passes", "splits"])
    if field == "splits":
        return set_field(decision, field, f"{{{names[0]} = {chance.choice([2, 3, 8])}}}")
    return set_field(decision, field, quoted(names))


def change_tiling(chance, decision):
    order = re.findall(r'"(.*?)"', "".join(re.findall(r"order = \[.*?\]", decision)))
    extents = list(re.finditer(r"= (\d+) : i64", decision))
    if extents and chance.random() < 0.7:
        extent = chance.choice(extents)
        old = int(extent[1])
        new = chance.choice([chance.choice(EXTENTS), old * 2, max(old // 2, 1)])
        return f"{decision[: extent.start(1)]}{new}{decision[extent.end(1) :]}"
    chance.shuffle(order)
    field, value = chance.choice([("order", quoted(order)), ("reversed", quoted(order[:1])), ("group", 3)])
    return set_field(decision, field, value)


def change_roles(chance, decision):
    choices = {"warps": [1, 2, 4, 8, 12], "slots": [1, 2, 3, 4, 5]}
    field = chance.choice(["warps", "slots", "producer", "overlap", "stagger", "persistent"])
    return set_field(decision, field, chance.choice(choices.get(field, ["true", "false"])))


def changed(schedule, seed, definitions):
    chance = random.Random(seed)
    decisions = list(re.finditer(r"#schedule\.(tiling|roles)<(.*?)>", schedule))
    if not decisions or chance.random() < 0.3:
        # Other kernels need other tilings, which the scheduler fills in.
        version = re.search(r"version = \d+", schedule)[0]
        fusion = re.search(r"fusion = (?:#schedule\.fusion)?<(.*?)>", schedule)
        return f"#schedule.plan<{version}, fusion = <{change_fusion(chance, fusion[1] if fusion else '', definitions)}>>"
    decision = chance.choice(decisions)
    new = (change_tiling if decision[1] == "tiling" else change_roles)(chance, decision[2])
    return schedule[: decision.start(2)] + new + schedule[decision.end(2) :]
