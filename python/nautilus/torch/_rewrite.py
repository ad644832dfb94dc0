"""Puts compiled specs in the place of a graph's runs."""

from __future__ import annotations

import operator
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from ._explanation import CompiledSpec, EagerOp, Explanation, flops_of
from ._partition import Partition, Run
from ._region import Options, Region, compile_spec
from ._translate import Symbols, Translation, find_rule, is_tensor, name_of, translate
from ._writer import VIEWS


def _measure_inputs_instead(graph: Graph, symbols: Symbols) -> None:
    """Asking a tensor for its size must not be what brings it into memory."""
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.sym_size.int):
        size = node.meta["val"]
        if isinstance(size, torch.SymInt) and size.node.expr in symbols.sources:
            source, dimension = symbols.sources[size.node.expr]
            node.target, node.args = (
                (operator.pos, (source,)) if dimension is None else (node.target, (source, dimension))
            )


def _translate_needed(
    partition: Partition, symbols: Symbols
) -> tuple[set[Node], dict[Run, tuple[list[Node], Translation]]]:
    """From the end, since a run's outputs are what later steps cannot work out for themselves."""
    needed: set[Node] = set()
    translations = {}
    for step in reversed(partition.steps):
        if isinstance(step, Node):
            if step in needed or step.is_impure() or (step in partition.obstacles and not step.users):
                needed.update([step, *step.all_input_nodes])
        elif outputs := sorted(step.members & needed):
            translation = translate(outputs, lambda node, run=step: partition.is_inside(run, node), symbols)  # type: ignore[misc]
            translations[step] = (outputs, translation)
            needed.update(node for node, _ in translation.inputs)
    return needed, translations


def _does_work(node: Node) -> bool:
    has_tensors = any(map(is_tensor, [node, *node.all_input_nodes]))
    is_free = (
        getattr(node.target, "is_view", False)
        or node.target is operator.getitem
        or name_of(node).startswith(("sym_", "_assert"))
    )
    return has_tensors and not is_free


def _explain_run(run: Run, translation: Translation, options: Options) -> CompiledSpec:
    computed = [node for node in translation.nodes if not find_rule(node, VIEWS)]
    flops = sum(flops_of(node) for node in computed if node in run.members)
    return CompiledSpec(translation.text, options.target_for(run.kind[0]), [name_of(node) for node in computed], flops)


def _compile_all(regions: list[Region], options: Options) -> None:
    keys = [(region.text, options.target_for(region.device)) for region in regions]
    distinct = sorted(set(keys), key=lambda key: -len(key[0]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        programs = dict(zip(distinct, pool.map(lambda key: compile_spec(*key, options), distinct), strict=True))
    for region, key in zip(regions, keys, strict=True):
        region.program = programs[key]


def rewrite(module: GraphModule, options: Options, explanation: Explanation | None) -> GraphModule:
    symbols = Symbols(module.graph)
    _measure_inputs_instead(module.graph, symbols)
    partition = Partition(module.graph, symbols)
    needed, translations = _translate_needed(partition, symbols)

    graph = Graph()
    copies: dict[Node, Any] = {}
    regions: list[Region] = []
    for step in partition.steps:
        if isinstance(step, Node):
            if step in needed:
                copies[step] = graph.node_copy(step, copies.__getitem__)
                if explanation and step in partition.obstacles and _does_work(step):
                    explanation.eager.append(EagerOp(str(step.target), partition.obstacles[step], flops_of(step)))
        elif step in translations:
            outputs, translation = translations[step]
            if explanation:
                explanation.specs.append(_explain_run(step, translation, options))
            name = f"nautilus_{len(regions)}"
            regions.append(Region(translation, outputs, explanation.specs[-1].kernels if explanation else None))
            module.add_module(name, regions[-1])
            sizes = [
                copies[source] if dimension is None else graph.call_method("size", (copies[source], dimension))
                for source, dimension in map(symbols.sources.__getitem__, translation.sizes)
            ]
            call = graph.call_module(name, (*(copies[node] for node, _ in translation.inputs), *sizes))
            copies |= {
                node: graph.call_function(operator.getitem, (call, position)) for position, node in enumerate(outputs)
            }
    _compile_all(regions, options)
    if explanation:
        explanation.graphs += 1
    return GraphModule(module, graph)
