"""Evaluates a stack's expressions against its resources."""

from collections.abc import Sequence

from stoker.engine.runtime.worker import off_the_loop_if
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.model.json_bytes import dump_json, load_json
from stoker.model.notes import NOT_FOUND, as_map, dump_notes
from stoker.model.values import UNKNOWN, Json, JsonObject, Marked, has_unknown, same
from stoker.template.blueprint import Blueprint, EvaluationError


class StackScope:
    __slots__ = ("_stack",)

    def __init__(self, stack: StackNode) -> None:
        self._stack = stack

    def reference(self, resource: str) -> Marked:
        node = self._stack.resources.get(resource)
        return node.reference() if node else Marked(None)

    def attribute(self, resource: str, name: str, path: Sequence[Json]) -> Marked:
        node = self._stack.resources.get(resource)
        return node.attribute(name, path) if node else NOT_FOUND

    def attributes(self, resource: str) -> Marked:
        node = self._stack.resources.get(resource)
        return all_attributes(node) if node else NOT_FOUND

    def imported(self, export: str) -> Marked:
        tree = self._stack.tree
        if export not in tree.exported:
            raise EvaluationError(f'no stack in this project exports "{export}"')
        tree.imported.add(export)
        return tree.exported[export]


def all_attributes(node: ResourceNode) -> Marked:
    if node.unknown is True:
        return Marked(UNKNOWN)
    return as_map({name: node.attribute(name) for name in node.attribute_names()})


def blank_outputs(blueprint: Blueprint) -> dict[str, JsonObject]:
    return {
        name: {"value": None, "description": output.description}
        for name, output in blueprint.outputs.items()
    }


def evaluate_outputs(stack: StackNode, blueprint: Blueprint) -> dict[str, JsonObject]:
    """Each output fails on its own."""
    scope, outputs = StackScope(stack), blank_outputs(blueprint)
    for name, output in blueprint.outputs.items():
        try:
            value, secret, notes = output.value.evaluate(scope)
        except EvaluationError as error:
            outputs[name]["error"] = str(error)
        else:
            outputs[name].update(value=value, secret=secret, export=output.export)
            if notes:
                outputs[name]["notes"] = dump_notes(notes)
    return outputs


def changed_outputs(stack: StackNode, blueprint: Blueprint) -> list[str]:
    """Of a planned tree's root: the outputs whose new value is known, and is not the stored one."""
    if stack.tree.partial:
        return []
    stored = stack.record.outputs
    return [
        name
        for name, output in evaluate_outputs(stack, blueprint).items()
        if name in stored
        and not ("error" in output or has_unknown(output["value"]))
        and not same(load_json(dump_json(output["value"])), stored[name].get("value"))
    ]


async def renew_outputs(stack: StackNode, blueprint: Blueprint) -> None:
    stack.record.outputs = await off_the_loop_if(blueprint.slow, evaluate_outputs, stack, blueprint)


def shown_parameters(blueprint: Blueprint) -> dict[str, str]:
    return {name: parameter.text for name, parameter in blueprint.parameters.items()}


def shown_document(blueprint: Blueprint) -> JsonObject:
    return {"template": blueprint.template, "environment": blueprint.environment}
