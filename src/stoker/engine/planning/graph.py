"""The one generator of changes, which plans, updates, rollbacks and adjustments all use.

From what is recorded, what is desired and the values known so far, it yields nodes. It calls no
cloud and writes to no store, but keeps the tree in memory up to date. Its caller carries each node
out, or acts it out, before asking for the next.
"""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from stoker.catalog.checked import Checked
from stoker.engine.planning import nodes
from stoker.engine.planning.arrange import arrange, choose, retire, revive, successor
from stoker.engine.planning.decide import Change, OperationMode, Verb, decide, may_have_survived
from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.focus import Focus
from stoker.engine.planning.handover import releases_for
from stoker.engine.planning.holders import Holders
from stoker.engine.planning.nodes import Decision, Node
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode, with_hints
from stoker.model.adjustments import Follow
from stoker.model.claims import Claim
from stoker.model.states import Hook, Status
from stoker.model.values import Json, same
from stoker.store.operation_options import OperationOptions
from stoker.store.records import Condition
from stoker.template.blueprint import EvaluationError

MOST_PASSES = 4  # Of `unsettled`. A second is rare, and more would mean that two keep swapping.


class ChangeGraph:
    """The changes of one operation or one plan, across all the stacks under `root`.

    `simulate` acts the whole update out on a copy, and gives the index of what that leaves.
    Without it no resource is asked to make way, which suits a look at what would change.
    """

    def __init__(
        self,
        root: StackNode,
        mode: OperationMode,
        simulate: Callable[["ChangeGraph"], Holders] | None,
        outer: "ChangeGraph | None" = None,
    ) -> None:
        self.root, self.mode, self._simulate = root, mode, simulate
        self.holders: Holders = Holders(root, outer.holders if outer else None)
        self.acting: set[str] = set()  # The resources that the names under way have to themselves.
        self.finished: set[str] = set()  # Nested stacks that an earlier run has completed.

    def open(
        self,
        stack: StackNode,
        checked: Checked,
        *,
        only: Collection[str] | None = None,
        focus: Focus | None = None,
        everything: bool = False,
    ) -> "StackChanges":
        """With `only`, existing resources of other names stay as they are, even unwanted ones."""
        stack.checked = checked = with_hints(checked, stack.hints)
        changes = StackChanges(self, stack, checked, only, focus, everything)
        if focus is None:
            changes.rearranged = arrange(stack, checked, self.mode, only)
        return changes

    def unsettled(self) -> Focus | None:
        """The resources that were passed before they had to make way, or to follow another."""
        targets = [
            node
            for node in self.holders.tied()
            if not node.leaving
            and node.record.state.condition is Condition.SOUND
            and (
                node.record.state.released
                or (not self.mode.adjusting and self.holders.followed(node, self.mode))
            )
        ]
        return Focus(targets, OperationOptions(follow=Follow.EVERYTHING)) if targets else None

    def decide(self, stack: StackNode, name: str, wanted: DesiredState, asked: bool) -> Decision:
        chosen, change = choose(stack, name, wanted, self.mode, self.holders)
        acts = asked or change.verb is not Verb.NONE or chosen.record.state.released
        releases = []
        if self._simulate and (acts or chosen is not stack.resources[name]):
            releases = releases_for(chosen, wanted, change, self.holders, self._gives_up)
        acts = acts or (wanted.nests and not (self.mode.resizing or chosen.key in self.finished))
        return Decision(chosen, wanted, change, releases, acts)

    def released_under(self, decision: Decision) -> ResourceNode | None:
        """A resource that this one refers to, and that has had to make way since its own turn."""
        if self.mode.adjusting or not (decision.acts and self.holders.any_released):
            return None
        node, wanted = decision.resource, decision.wanted
        behind = () if wanted.nests else self.holders.behind(node, wanted)
        return next((e for e in behind if e.record.state.released and not self.remakes(e)), None)

    def take_back(self, node: ResourceNode) -> Iterator[Node]:
        """Put it in order ahead of the next pass, as it is recorded."""
        if node.key in self.acting:
            yield nodes.Wait()
            return
        self.acting.add(node.key)
        try:
            yield Decision(node, DesiredState.as_recorded(node), Change(Verb.NONE), (), True)
            yield nodes.Take(node, remakes=False)
        finally:
            self.acting.remove(node.key)

    def remakes(self, node: ResourceNode) -> bool:
        """Whether its object was deleted when it made way."""
        return node.handler.release_deletes(self.holders.recorded(node), node.record.state.given_up)

    def _gives_up(self, holder: ResourceNode, claim: Claim) -> bool:
        """If a template asks for it twice, the holder keeps it and the cloud refuses the taker."""
        if self.mode.adjusting:
            return False
        end = self._end_state
        if (later := end.resource(holder.key)) is None or later.leaving:
            return True
        asked = end.claims_of(later.handler, end.desired(later, DesiredState.as_recorded(later)))
        return not any(map(claim.collides, asked))

    @cached_property
    def _end_state(self) -> Holders:
        return self._simulate(self) if self._simulate else self.holders


class StackChanges:
    """The part of the graph in one stack. Ask about each name after all that it requires."""

    def __init__(
        self,
        graph: ChangeGraph,
        stack: StackNode,
        checked: Checked,
        only: Collection[str] | None,
        focus: Focus | None,
        everything: bool,
    ) -> None:
        self.graph, self.stack, self.checked, self.focus = graph, stack, checked, focus
        self.rearranged: Sequence[ResourceNode] = ()  # What was retired, revived or moved.
        self._only, self._everything = only, everything
        self._affected: set[str] = set()

    def concerns(self, name: str) -> bool:
        node = self.stack.resources.get(name)
        if node is None:
            return False
        if self.focus is None:
            unfinished = node.absent or node.status is Status.IN_PROGRESS
            return self._only is None or name in self._only or unfinished
        if self.follows(name) or node.path in self.focus.targets or node.path in self.focus.around:
            self._affected.add(name)
        return name in self._affected

    def follows(self, name: str) -> bool:
        """Whether it depends on a target, at any distance."""
        return self._everything or not self._affected.isdisjoint(self.checked.requires[name])

    def desired(self, name: str) -> DesiredState | None:
        """It may be slow, and touches nothing. Without a focus it raises EvaluationError."""
        focus, node = self.focus, self.stack.resources[name]
        definition = self.checked.blueprint.resources[name]
        if focus is None:
            return DesiredState.evaluate(self.stack, definition)
        key = focus.targets.get(node.path)
        if key in focus.options.requests or key in focus.options.recover:
            return DesiredState.as_recorded(node)
        converges = key is not None and not focus.refreshing
        if focus.settled if converges else self.follows(name):
            with suppress(EvaluationError):
                return DesiredState.evaluate(self.stack, definition)
        return DesiredState.as_recorded(node) if converges else None

    def nodes(self, name: str, wanted: DesiredState | None) -> Generator[Node, None, None]:
        """Close it if a node fails, so that other names stop waiting for this one."""
        if self.focus is not None:
            yield from self._focused(self.focus, name, wanted)
        elif wanted:
            yield from self._converge(name, wanted)

    def _focused(self, focus: Focus, name: str, wanted: DesiredState | None) -> Iterator[Node]:
        node, options, mode = self.stack.resources[name], focus.options, self.graph.mode
        key, state = focus.targets.get(node.path), node.record.state
        ours = state.operation == mode.operation
        if state.suspended or (node.absent and key is None):
            return
        if key in options.recover:
            yield nodes.Recover(node, *options.recover[key])
            yield nodes.Refresh(node)
        elif wanted and key in options.requests:
            if options.requests[key] and not (ours and node.status is Status.COMPLETE):
                yield from self._converge(name, wanted, options.requests[key])
        elif wanted and key and not focus.refreshing:
            if node.key == key or node.status is not Status.COMPLETE:
                yield from self._converge(name, wanted)
        elif wanted and self._must_follow(focus, node, wanted):
            yield from self._converge(name, wanted)
        else:
            if wanted and not same(state.metadata, wanted.metadata.value):
                yield nodes.SetMetadata(node, wanted)
            if node.child and (node.path in focus.around or focus.refreshing):
                inside = DesiredState.as_recorded(node)
                if state.pending and focus.settled:  # It is part of the way through an update.
                    inside.properties = state.pending
                yield nodes.Enter(node, inside, focus.refreshing and self.follows(name))
            # A signal changes nothing in a cloud, as exposing a service does, unless its target
            # passes it on to a provider.
            is_affected = key and (node.child or node.handler.provider)
            if not (focus.refreshing and node.handler.uses_cloud) or is_affected:
                yield nodes.Refresh(node)

    def _must_follow(self, focus: Focus, node: ResourceNode, wanted: DesiredState) -> bool:
        mode = self.graph.mode
        if node.record.state.operation == mode.operation and node.status is Status.IN_PROGRESS:
            return True
        ties = self.graph.holders.ties(node, wanted, mode)
        change = decide(node.record, wanted, mode, ties)
        return bool(change.changed) and change.verb in focus.allowed

    def _converge(
        self, name: str, wanted: DesiredState, requests: Sequence[Json] = ()
    ) -> Iterator[Node]:
        graph, node = self.graph, self.stack.resources[name]
        hooks = () if graph.mode.rolling_back else wanted.hooks
        hook = Hook.PRE_CREATE if node.absent else Hook.PRE_UPDATE
        if hook in hooks and node.record.state.operation != graph.mode.operation:
            yield nodes.Pause(node, hook)
        if may_have_survived(node.record, wanted):
            yield nodes.Verify(node)
        while True:
            decision = graph.decide(self.stack, name, wanted, bool(requests))
            own = {decision.resource.key, *(each.resource.key for each in decision.releases)}
            used = {each.holder for each in decision.resource.record.state.uses}
            if not graph.acting.isdisjoint(own | used if decision.acts else own):
                yield nodes.Wait()
            elif needed := graph.released_under(decision):
                yield from graph.take_back(needed)
            else:
                break
        graph.acting |= own
        try:
            yield from self._carry_out(decision, requests, own)
        finally:
            graph.acting -= own
        node = self.stack.resources[name]
        unwalked = node.child.descendants() if node.child and not decision.acts else ()
        for each in (node, *unwalked):
            graph.holders.names.confirm(each)
        if (post_hook := node.record.state.post_hook) and post_hook in hooks:
            yield nodes.Pause(node, post_hook)

    def _carry_out(
        self, decision: Decision, requests: Sequence[Json], own: set[str]
    ) -> Iterator[Node]:
        graph, node, verb = self.graph, decision.resource, decision.change.verb
        yield decision
        graph.holders.any_released |= bool(decision.releases)
        yield from decision.releases
        if (current := self.stack.resources[node.name]) is not node:
            retire(current, graph.mode, replaced=True)
            yield nodes.Switch(current, revive(node))
        if verb is Verb.REPLACE:
            old, node = node, successor(node, decision.wanted, graph.mode)
            own.add(node.key)
            graph.acting.add(node.key)
            yield nodes.Switch(old, node)
        resources = self.stack.resources
        required = (name for name in self.checked.requires[node.name] if name in resources)
        requires = sorted(resources[name].key for name in required)
        if verb not in (Verb.NONE, Verb.UPDATE):
            yield nodes.Create(node, requires)
            return
        if node.record.state.released:
            yield nodes.Take(node, graph.remakes(node))
        if verb is Verb.UPDATE or requests or (decision.acts and decision.wanted.nests):
            yield nodes.Update(node, requires, requests)
        else:
            yield nodes.Keep(node, requires)
