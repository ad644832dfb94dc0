"""Nautilus uses no form of tensor-core, copy or barrier instruction that a peer has not vouched for.

When this fails, add a peer that has the form. If no other compiler can emit it, list it in docs/emulator.md.
"""

import json
import os
import re

import numpy as np
import pytest
from Emulator.driver import ROOT, take_forms
from Peers.all_peers import PEERS

EXAMPLES = ROOT / "examples"
FULL = os.environ.get("NAUTILUS_FULL") == "1"


@pytest.fixture(scope="module")
def vouched():
    take_forms()
    for make in PEERS.values():
        peer = make()
        np.testing.assert_allclose(peer.run(peer.ptx, 0), peer.expected, rtol=0, atol=peer.tolerance)
    section = (ROOT / "docs/emulator.md").read_text().split("### Forms that no peer emits")[1].split("\n#")[0]
    return take_forms() | set(re.findall(r"^- `([^`]+)`", section, re.MULTILINE))


def forms_of(run, path, target):
    """At the first sizes that the example is checked at; in a full run, at all of them and in both variants."""
    text = path.read_text()
    static = re.findall(r"(\w+) =", "".join(re.findall(r"\bstatic\(([^)]*)\)", text)))
    forms = set()
    for line in re.findall(r"^// check:(.*)$", text, re.MULTILINE)[: None if FULL else 1]:
        flags = [f"--{'size' if size.split('=')[0] in static else 'run-size'}={size}" for size in line.split()]
        for variant in [[], ["--variant=general"]] if FULL else [[]]:
            done = run(path, f"--target={target}", "--emulate", "--json", "--profile-lines", *flags, *variant)
            forms.update(json.loads(done.stdout)["instruction_forms"])
    return forms


@pytest.mark.parametrize("target", ["sm_80", "sm_90", "sm_120"])
def test_every_form_in_the_examples_occurs_in_a_peer(run, vouched, target):
    users = {}
    for path in sorted(EXAMPLES.rglob("*.mlir")):
        for form in forms_of(run, path, target):
            users.setdefault(form, str(path.relative_to(EXAMPLES)))
    assert any(form.startswith("wgmma" if target == "sm_90" else "mma") for form in users)
    assert {form: path for form, path in users.items() if form not in vouched} == {}
