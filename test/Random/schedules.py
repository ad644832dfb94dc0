"""Changes a schedule at random, as a user might edit one. The compiler may refuse the result, but not miscompile it."""

import json
import random
import re

EXTENTS = [1, 2, 4, 8, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128, 128, 176, 192, 256]
ROLES = {"warps": [1, 2, 4, 8, 12], "slots": [1, 2, 3, 4, 5], "cluster": [1, 2]}
SWITCHES = ["producer", "overlap", "stagger", "persistent"]


def fields_of(decision):
    """From the text between an attribute's angle brackets."""
    fields, depth, start = {}, 0, 0
    for position, character in enumerate(decision + ","):
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth == 0:
            name, _, value = decision[start:position].partition("=")
            fields[name.strip()], start = value.strip(), position + 1
    return {name: value for name, value in fields.items() if name}


def text_of(fields):
    return ", ".join(f"{name} = {value}" for name, value in fields.items())


def change_fusion(chance, fields, definitions, fused):
    stored = [name for kernel in json.loads(fields.get("stored", "[]")) for name in kernel]
    inlined = [name for name in definitions if name not in stored]
    loops = {kernel.split()[0]: kernel.count("nautilus.loop") for kernel in fused.split("nautilus.kernel @")[1:]}
    repaired = re.findall(r"nautilus\.state #(\w+) = .* repair ", fused)
    if repaired and chance.random() < 0.3:
        return fields | {"passes": json.dumps([chance.choice(repaired)]), "splits": "{}"}
    if any(loops.values()) and chance.random() < 0.6:
        pieces = {name: [chance.choice([1, 2, 3, 8]) for _ in range(count)] for name, count in loops.items() if count}
        return fields | {"splits": f"{{{text_of(pieces)}}}"}
    stored += chance.sample(inlined, min(len(inlined), 2))
    # What the compiler takes out of a definition is named after it, and comes before it.
    stored.sort(key=lambda name: (int(re.search(r"\d+", name)[0]), name in definitions))
    return {"stored": json.dumps([[name] for name in stored])}


def change_tiling(chance, fields):
    tiles = {name: int(extent.split()[0]) for name, extent in fields_of(fields["tiles"][1:-1]).items()}
    order = json.loads(fields.get("order", "[]"))
    if tiles and (len(order) < 2 or chance.random() < 0.7):
        name = chance.choice(list(tiles))
        tiles[name] = chance.choice([chance.choice(EXTENTS), tiles[name] * 2, max(tiles[name] // 2, 1)])
        return fields | {"tiles": f"{{{text_of(tiles)}}}"}
    chance.shuffle(order)
    return fields | chance.choice([{"order": json.dumps(order)}, {"reversed": json.dumps(order[:1])}, {"group": 3}])


def change_roles(chance, fields):
    name = chance.choice([*ROLES, *SWITCHES])
    value = chance.choice(ROLES[name]) if name in ROLES else "false" if fields.get(name) == "true" else "true"
    return {key: old for key, old in fields.items() if key != "orders"} | {name: value}


def changed(schedule, seed, definitions, fused):
    """Changes one decision, and mostly leaves those of later stages for the scheduler to fill in.

    `fused` is the IR after loop fusion, which names the kernels' loops and reductions.
    """
    chance = random.Random(seed)
    stages = {
        stage: [fields_of(text) for text in re.findall(rf"#schedule\.{stage}<(.*?)>", schedule, re.DOTALL)]
        for stage in ("fusion", "tiling", "roles")
    }
    fusion, tilings, roles = stages.values()
    stage = chance.choice([stage for stage, decisions in stages.items() if decisions])
    position = chance.randrange(len(stages[stage]))
    if stage == "fusion":
        fusion, tilings, roles = [change_fusion(chance, fusion[0], definitions, fused)], [], []
    elif stage == "tiling":
        tilings[position] = change_tiling(chance, tilings[position])
        roles = roles if chance.random() < 0.2 else []
    else:
        roles[position] = change_roles(chance, roles[position])
    plan = {"version": re.search(r"version = (\d+)", schedule)[1], "fusion": f"#schedule.fusion<{text_of(fusion[0])}>"}
    for key, stage, decisions in [("tilings", "tiling", tilings), ("roles", "roles", roles)]:
        if decisions:
            plan[key] = "[" + ", ".join(f"#schedule.{stage}<{text_of(fields)}>" for fields in decisions) + "]"
    return f"#schedule.plan<{text_of(plan)}>"
