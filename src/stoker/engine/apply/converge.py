"""Runs the graph of changes for one stack, as many names at once as their order allows.

Nothing is deleted here but what must make way. The rest is retired, for `teardown` to remove.
"""

from collections.abc import Collection
from contextlib import closing
from functools import partial

from stoker.catalog.checked import Checked
from stoker.engine.apply.failure import Failure
from stoker.engine.apply.halt import Halt
from stoker.engine.apply.member_activation import MemberActivation
from stoker.engine.apply.nested_stacks import RunningChildStack, load_inside
from stoker.engine.apply.recovery import recover
from stoker.engine.apply.resource_action import refresh, refuse, repeat_failure
from stoker.engine.apply.resource_change import ResourceChange, action_for
from stoker.engine.apply.step import RunningStep
from stoker.engine.apply.up_to_date import has_outdated_reader
from stoker.engine.apply.walk import Walk
from stoker.engine.planning import nodes
from stoker.engine.planning.arrange import add_lacking
from stoker.engine.planning.children import compile_child_off_loop
from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.focus import Focus
from stoker.engine.planning.graph import MOST_PASSES, StackChanges
from stoker.engine.planning.scope import renew_outputs
from stoker.engine.queue.scheduler import holds_any, wait_for_preemption
from stoker.engine.runtime.worker import off_the_loop_if
from stoker.engine.state.partial_loading import with_loading
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.model.errors import Conflict, LimitExceeded
from stoker.model.states import Action
from stoker.model.values import same
from stoker.plugin.private.nesting import NestingType
from stoker.template.blueprint import EvaluationError
from stoker.template.compile.inspection import may_vary

_ADDED_PER_TURN = 100


async def converge(
    walk: Walk,
    stack: StackNode,
    checked: Checked,
    halt: Halt,
    only: Collection[str] | None = None,
    activation: MemberActivation | None = None,
) -> None:
    """Make the stack match its definition. Raises Failure or Halted, with its outputs up to date.

    With `activation` the stack is a group that is being resized, where no member holds up another.
    """
    _count_growth(walk, stack, checked, only)
    walk.tree.may_vary |= may_vary(checked.blueprint)
    changes = walk.changes.open(stack, checked, only=only)
    for node in changes.rearranged:
        walk.journal.put(node.record)
        if node.child:
            walk.journal.put_stack(node.child.record)
    unwritten = []  # They start at once, so their first row is that of their visit.
    for count, node in enumerate(add_lacking(stack, checked), 1):
        if changes.checked.requires[node.name]:
            walk.journal.put(node.record)
        else:
            unwritten.append(node)
        if count % _ADDED_PER_TURN == 0:
            await walk.journal.yield_to_loop()
    try:
        with halt.inner() as inner:
            if failures := await _run(walk, changes, inner, activation):
                raise failures[0]
            await _refresh_for_outputs(walk, stack, checked, inner)
    except Exception:
        for node in unwritten:
            if node.action is Action.INIT and node.attached:
                walk.journal.put(node.record)
        await _renew_outputs(walk, stack, checked)
        raise
    await _renew_outputs(walk, stack, checked)


async def converge_targets(
    walk: Walk,
    stack: StackNode,
    checked: Checked,
    halt: Halt,
    focus: Focus,
    everything: bool = False,
) -> None:
    """Act on the targets, and let their dependants follow. Failures go to `walk.failures`."""
    changes = walk.changes.open(stack, checked, focus=focus, everything=everything)
    holder = None if focus.refreshing else stack.parent
    activation = MemberActivation(_step(walk, holder, halt)) if holder else None
    walk.failures.extend(await _run(walk, changes, halt, activation))
    if focus.settled:
        await _renew_outputs(walk, stack, checked)
        if stack.parent:
            walk.journal.put_stack(stack.record)


async def settle(walk: Walk, checked: Checked) -> None:
    """Revisit the resources that gave something up, or must follow, after their own turn."""
    passes = 0
    while not walk.failures and (focus := walk.changes.unsettled()):
        walk.tree.may_vary = True
        if (passes := passes + 1) > MOST_PASSES:
            path = "/".join(min(focus.targets))
            raise Conflict(f"{path} still uses a resource that is going, and has no other to use")
        await converge_targets(walk, walk.tree.root, checked, walk.halt, focus)


async def _renew_outputs(walk: Walk, stack: StackNode, checked: Checked) -> None:
    await with_loading(walk.context, partial(renew_outputs, stack, checked.blueprint))


def _count_growth(
    walk: Walk, stack: StackNode, checked: Checked, only: Collection[str] | None
) -> None:
    growth = len(checked.requires.keys() - stack.resources.keys())
    if only is None:
        growth -= len(stack.resources.keys() - checked.requires.keys())
    limit = walk.context.limits.max_resources
    if growth > 0 and walk.resource_count + growth > limit:
        raise LimitExceeded("the number of resources", "max_resources", limit)
    walk.resource_count += growth


async def _run(
    walk: Walk, changes: StackChanges, halt: Halt, activation: MemberActivation | None
) -> list[Exception]:
    """Run each name's nodes. Returns the failures that did not stop the others."""
    slow = changes.checked.blueprint.slow

    async def visit(name: str) -> None:
        if not changes.concerns(name):
            return
        node = changes.stack.resources[name]
        if node.absent:
            walk.journal.put(node.record)
        if walk.beside and _is_held_up(walk, changes, node):
            if activation and not changes.focus:
                return  # A resize leaves the member to the adjustment that has it.
            await wait_for_preemption(halt)
        repeat_failure(walk, node)
        try:
            if slow or walk.tree.partial:
                evaluate = partial(off_the_loop_if, slow, changes.desired, name)
                wanted = await with_loading(walk.context, evaluate)
            else:
                wanted = changes.desired(name)
        except EvaluationError as error:
            raise refuse(walk, node, action_for(node), error) from None
        await _run_nodes(walk, changes, name, wanted, halt)
        if activation:
            acted = changes.stack.resources[name].record.state.operation == walk.operation.id
            if acted or changes.focus:
                await activation.member_is_up()

    tolerated = (Failure,) if activation or changes.focus else ()
    return await walk.graph(changes.checked.requires, visit, halt, *tolerated)


async def _run_nodes(
    walk: Walk, changes: StackChanges, name: str, wanted: DesiredState | None, halt: Halt
) -> None:
    change = ResourceChange(walk, halt, converge)
    try:
        with closing(changes.nodes(name, wanted)) as graph_nodes:
            for each in graph_nodes:
                match each:
                    case nodes.Enter() if changes.focus:
                        await _enter(walk, each, halt, changes.focus)
                    case nodes.Recover(resource, reason, recovery):
                        await recover(_step(walk, resource, halt), reason, recovery)
                    case nodes.Refresh(resource):
                        if resource.handler.implements("refresh"):
                            await load_inside(walk, resource)
                        await refresh(_step(walk, resource, halt))
                    case _:
                        await change.run(each)
    finally:
        for waiting in walk.name_ended:
            waiting.set()


async def _enter(walk: Walk, enter: nodes.Enter, halt: Halt, focus: Focus) -> None:
    node, wanted = enter.resource, enter.wanted
    assert isinstance(wanted.handler, NestingType) and node.child
    if enter.everything or node.child.partial:
        await load_inside(walk, node, whole=enter.everything)
    if (child := wanted.handler.child(wanted.inputs(node))) is not None:
        checked = await compile_child_off_loop(node, wanted, child, node.child)
        await converge_targets(walk, node.child, checked, halt, focus, enter.everything)


def _is_held_up(walk: Walk, changes: StackChanges, node: ResourceNode) -> bool:
    """Whether another adjustment has what it needs. A group is healed even while it is resized."""
    if (focus := changes.focus) is None:
        return holds_any(walk, node)
    key = focus.targets.get(node.path)
    if key in focus.options.recover:  # The other may be waiting for this very machine.
        return False
    if key in focus.options.replace or (key is None and changes.follows(node.name)):
        required = map(changes.stack.resources.get, changes.checked.requires[node.name])
        return any(each and holds_any(walk, each) for each in (node, *required))
    return key is not None and walk.is_held(node)


def _step(walk: Walk, node: ResourceNode, halt: Halt) -> RunningStep:
    step = RunningStep(walk, node, halt, resumed=True)
    step.child_stack = RunningChildStack(step, DesiredState.as_recorded(node), converge)
    return step


async def reread_outputs(walk: Walk, stack: StackNode, checked: Checked) -> None:
    """After the clean-up, since deleting a link changes the objects that it joined."""
    if stale := _read_by_outputs(stack, checked):
        with walk.halt.inner() as halt:
            steps = {name: RunningStep(walk, n, halt, resumed=True) for name, n in stale.items()}
            await walk.graph(dict.fromkeys(steps, ()), lambda name: refresh(steps[name]), halt)
        await _renew_outputs(walk, stack, checked)


def _read_by_outputs(stack: StackNode, checked: Checked) -> dict[str, ResourceNode]:
    """Those whose attributes can be read again."""
    read = {name for out in checked.blueprint.outputs.values() for name in out.value.references}
    nodes = (stack.resources[name] for name in read if name in stack.resources)
    return {n.name: n for n in nodes if not n.child and n.handler.implements("refresh")}


async def _refresh_for_outputs(walk: Walk, stack: StackNode, checked: Checked, halt: Halt) -> None:
    """Read attributes again for the outputs, since a later resource can change an earlier one."""
    if not (stale := _read_by_outputs(stack, checked)):
        return
    acted = {
        node.name
        for node in stack.everything()
        if not node.child
        and walk.operation.id in (node.record.state.operation, node.record.state.retired_by)
    }

    async def visit(name: str) -> None:
        if len(acted) > (name in acted):
            await refresh(RunningStep(walk, stale[name], halt, resumed=True))

    before = {name: node.record.state.attributes for name, node in stale.items()}
    await walk.graph(dict.fromkeys(stale, ()), visit, halt)
    changed = {n for n, node in stale.items() if not same(before[n], node.record.state.attributes)}
    if changed and not (walk.tree.may_vary or walk.tree.partial):
        walk.tree.may_vary = checked.blueprint.slow or has_outdated_reader(stack, checked, changed)
