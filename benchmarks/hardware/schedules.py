"""Schedules near the compiler's own, made by editing the text that `--emit schedule` writes."""

import random
import re
from collections.abc import Iterator

Edit = tuple[str, int, int, str]  # the field, the span that it replaces, and the new text

# Fields that are not printed while they have their default value.
DEFAULTS = {"roles": {"slots": "1", "overlap": "false", "stagger": "false", "persistent": "false"}}
DEFAULTS["roles"]["cluster"] = "1"
DEFAULTS["tiling"] = {"group": "1"}


def alternatives(field: str, value: str) -> list[str]:
    if value in ("true", "false"):
        return ["false" if value == "true" else "true"]
    n = int(value)
    choices = {"slots": [n - 1, n + 1], "warps": [], "group": [4, 8, 16], "cluster": [1, 2]}
    near = choices.get(field, [n - 64, n - 32, n - 16, n + 16, n + 64] if n >= 64 else [])
    return [str(other) for other in near if other > 0 and other != n]


def edits_of(text: str) -> list[Edit]:
    edits = []
    for decision in re.finditer(r"#schedule\.(tiling|roles)<[^>]*", text):
        stated = set()
        for field in re.compile(r"([\w.\"]+) = (\d+|true|false)\b").finditer(text, *decision.span()):
            stated.add(field[1])
            edits += [(f"{field[1]}={value}", *field.span(2), value) for value in alternatives(field[1], field[2])]
        for name, default in DEFAULTS[decision[1]].items():
            values = [] if name in stated else alternatives(name, default)
            edits += [(f"{name}={value}", decision.end(), decision.end(), f", {name} = {value}") for value in values]
    return edits


def neighbours(text: str) -> Iterator[tuple[str, str]]:
    """Yields what was changed and the new text: every single edit, and then pairs. Many will be illegal."""
    # What depends on an edited field is left for the scheduler to choose again.
    text = re.sub(r",\s*orders = \{[^}]*\}", "", text)
    edits = edits_of(text)
    pairs = [(a, b) for a in edits for b in edits if a[1] < b[1]]
    random.Random(0).shuffle(pairs)
    for chosen in [*((edit,) for edit in reversed(edits)), *pairs]:
        edited = text
        for _, start, end, replacement in reversed(chosen):
            edited = edited[:start] + replacement + edited[end:]
        if all(edit[1] < text.find("roles = [") for edit in chosen):
            edited = re.sub(r",\s*roles = \[.*\]", "", edited, flags=re.DOTALL)
        yield " ".join(edit[0] for edit in chosen), edited
