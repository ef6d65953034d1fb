"""Acts a change out on a resource in a plan's tree."""

from collections.abc import Collection, Mapping

from stoker.engine.planning.decide import Verb
from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.holders import Holders, declares_ties
from stoker.engine.planning.plan import Entry
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.model.ids import is_uuid
from stoker.model.states import Action, Status
from stoker.model.values import UNKNOWN
from stoker.store.records import Condition


def simulate_create(node: ResourceNode, wanted: DesiredState, holders: Holders) -> None:
    record, state, handler = node.record, node.record.state, wanted.handler
    _applied(node, wanted, Action.CREATE)
    predicted = handler.predict(handler.properties.normalised(wanted.properties))
    node.unknown, state.attributes = True, dict(predicted)
    record.physical_id, state.reference = record.child_id or wanted.external_id, None
    if wanted.external_id and not is_uuid(wanted.external_id):
        state.reference = UNKNOWN  # It may be a name, and the reference is then the object's id.
    if declares_ties(handler):
        state.claims, state.uses = holders.claims_of(handler, holders.desired(node, wanted)), ()
    state.names = ()
    if declares_ties(handler) or not wanted.nests:
        holders.index(node)


def simulate_update(
    node: ResourceNode, wanted: DesiredState, changed: Collection[str], holders: Holders
) -> None:
    state, handler = node.record.state, wanted.handler
    _applied(node, wanted, Action.UPDATE)
    predicted = handler.predict(handler.properties.normalised(wanted.properties))
    state.attributes = {**state.attributes, **predicted}
    _forget(
        node,
        [
            name
            for name, attribute in handler.attributes.items()
            if name not in predicted
            and any(attribute.follows is None or each in attribute.follows for each in changed)
        ],
    )
    if changed and declares_ties(handler):
        kept = [each for each in state.claims or () if each.property not in changed]
        state.claims = [*kept, *holders.claims_of(handler, holders.desired(node, wanted))]
        state.uses = [each for each in state.uses if each.claim.property not in changed]
    state.names = [each for each in state.names if each.property not in changed]
    if changed and (declares_ties(handler) or not wanted.nests):
        holders.index(node)


def _applied(node: ResourceNode, wanted: DesiredState, action: Action) -> None:
    wanted.record_settings(node)
    wanted.record_properties(node)
    state = node.record.state
    state.condition, state.released, state.given_up = Condition.SOUND, False, ()
    state.pending, state.unsure = None, ()
    node.record.action, node.record.status = action, Status.COMPLETE


def _forget(node: ResourceNode, attributes: Collection[str]) -> None:
    if node.unknown is not True:
        node.unknown = frozenset((*attributes, *(node.unknown or ())))


def forget_refreshed(stack: StackNode, kept: Mapping[str, Entry]) -> None:
    """Outputs read attributes afresh, and a resource's dependants may have changed those."""
    assert stack.checked
    outputs = stack.checked.blueprint.outputs.values()
    if not (read := {name for output in outputs for name in output.value.references}):
        return
    touched = {key for each in stack.leftovers() for key in each.record.state.requires}
    for name, node in stack.resources.items():
        if node.key not in kept or kept[node.key].action is not Verb.NONE:
            touched.update(stack.resources[each].key for each in stack.checked.requires[name])
    for node in (stack.resources[name] for name in read & stack.resources.keys()):
        if node.key in touched and node.handler.implements("refresh"):
            _forget(
                node, [n for n, each in node.handler.attributes.items() if each.follows is None]
            )
