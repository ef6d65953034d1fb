"""An index of who holds each claim and who uses it, across all the stacks of a tree."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from stoker.engine.planning.decide import OperationMode, Ties
from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.names import Names
from stoker.engine.state.property_forms import PropertyForms, RecentForms
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.stack_node import StackNode
from stoker.model.claims import Binding, Claim, Use
from stoker.model.errors import NotFound
from stoker.model.notes import leaves
from stoker.model.states import DeletionPolicy, Status
from stoker.model.values import UNKNOWN, Json, JsonObject, has_unknown
from stoker.plugin import KnownResource, Properties, ResourceType
from stoker.plugin.markers import OnChange

T = TypeVar("T")
log = logging.getLogger(__name__)

_NO_TIES = Ties()
_SPELT_UNKNOWN = UNKNOWN.value


@cache
def declares_ties(handler: ResourceType[Any]) -> bool:
    return handler.implements("claims") or handler.implements("uses")


class Holders:
    """The claims and uses themselves are in each resource's state. This only finds them.

    An index of a copied subtree answers from `outer` for the resources that it lacks.
    """

    def __init__(self, root: StackNode, outer: "Holders | None" = None) -> None:
        self._outer = outer
        self.names: Names = Names(outer.names if outer else None)
        self.any_released = False  # Whether a resource has made way, or may have.
        self.forms = RecentForms()
        self._nodes: dict[str, ResourceNode] = {}
        self._by_id: dict[str, dict[str, ResourceNode]] = defaultdict(dict)
        self._by_claim: dict[tuple[Json, ...], dict[str, ResourceNode]] = defaultdict(dict)
        self._users: dict[str, dict[str, ResourceNode]] = defaultdict(dict)
        # Resources whose ties were not stored, as by an earlier release, and are known now.
        self.completed: list[ResourceNode] = self.take_in(list(root.descendants()))

    def take_in(self, nodes: Sequence[ResourceNode]) -> list[ResourceNode]:
        """Index resources that have just been read. Returns those whose ties it completed."""
        made = [node for node in nodes if not node.absent and _takes_part(node)]
        for node in made:
            self.index(node)
        completed = {node.key: node for node in made if self.names.complete(node)}
        unasked = [node for node in made if node.record.state.claims is None and _declares(node)]
        for node in unasked:
            node.record.state.claims = self.claims_of(node.handler, self.recorded(node))
            self.index(node)
        asked = {node.key: node for node in unasked}
        completed |= asked
        for node in made:
            state = node.record.state
            uses = self.uses_of(node.handler, self.recorded(node)) if node.key in asked else ()
            unbound = [*uses, *(Use(b.claim, b.blocking) for b in state.uses if b.holder is None)]
            bound = [*(b for b in state.uses if b.holder), *self.bind(node, unbound, oldest=True)]
            if set(bound) != set(state.uses):
                state.uses, completed[node.key] = bound, node
                self.index(node)
        return list(completed.values())

    def index(self, node: ResourceNode) -> None:
        """Call it when a resource gains an id, a claim or a use. Losses need no call."""
        state, key = node.record.state, node.key
        self._nodes[key] = node
        self.names.index(node)
        self.any_released |= state.released
        for name in (node.id, state.reference):
            if isinstance(name, str):
                self._by_id[name][key] = node
        for claim in state.claims or ():
            self._by_claim[claim[:3]][key] = node
            self._by_claim[(*claim[:3], claim.single_address())][key] = node
        for binding in state.uses:
            if binding.holder:
                self._users[binding.holder][key] = node

    # Look-ups.

    def resource(self, key: str) -> ResourceNode | None:
        if node := self._nodes.get(key):
            return node if node.attached else None
        return self._outer.resource(key) if self._outer else None

    def find(self, reference: str) -> ResourceNode | None:
        """An attachment has its volume's id, so the oldest is the object itself."""
        found = self._gather(lambda index: index._by_id.get(reference, {}))
        if len(found) < 2:
            return found[0] if found else None
        return min(found, key=lambda node: (node.leaving, node.created_at))

    def holding(self, claim: Claim) -> list[ResourceNode]:
        """An address is compared only with itself and with ranges, since a network has many."""
        scope, address = claim[:3], claim.single_address()

        def bucket(index: Holders) -> Mapping[str, ResourceNode]:
            get = index._by_claim.get
            if address is None:
                return get(scope, {})
            return get((*scope, address), {}) | get((*scope, None), {})

        found = self._gather(bucket)
        return [node for node in found if held(node, claim)]

    def users(self, holder: ResourceNode) -> Iterator[tuple[ResourceNode, Binding]]:
        for node in self._gather(lambda index: index._users.get(holder.key, {})):
            yield from ((node, b) for b in node.record.state.uses if b.holder == holder.key)

    def behind(self, node: ResourceNode, wanted: DesiredState) -> list[ResourceNode]:
        """The staying resources that it refers to, at any remove, each after those behind it."""
        found, seen = [], {node.key}

        def gather(me: KnownResource) -> None:
            for _, value in leaves(me.properties):
                other = self.find(value) if isinstance(value, str) else None
                if other and other.key not in seen and not other.leaving:
                    seen.add(other.key)
                    gather(self.recorded(other))
                    found.append(other)

        gather(self.desired(node, wanted))
        return found

    def tied(self) -> Iterator[ResourceNode]:
        """The resources that have declared their ties, or have been released."""
        for node in self._nodes.values():
            state = node.record.state
            if (state.uses or state.names or state.released) and node.attached:
                yield node

    def _gather(
        self, bucket: Callable[["Holders"], Mapping[str, ResourceNode]]
    ) -> list[ResourceNode]:
        own = [node for node in bucket(self).values() if node.attached]
        if self._outer:
            own += (node for node in self._outer._gather(bucket) if node.key not in self._nodes)
        return own

    # Asking the types.

    def recorded(self, node: ResourceNode) -> KnownResource:
        state = node.record.state
        return _Known(self, node.handler, node, state.properties, state.attributes, state.data)

    def desired(self, node: ResourceNode | None, wanted: DesiredState) -> KnownResource:
        """`node` is the resource that is to change in place, if there is one."""
        return _Known(self, wanted.handler, node, wanted.properties, {}, {})

    def claims_of(self, handler: ResourceType[Any], me: KnownResource) -> list[Claim]:
        return list(dict.fromkeys(filter(None, map(_usable, _asked(handler.claims, me)))))

    def uses_of(self, handler: ResourceType[Any], me: KnownResource) -> list[Use]:
        uses = ((_usable(each.claim), each.blocking) for each in _asked(handler.uses, me))
        return list(dict.fromkeys(Use(claim, blocking) for claim, blocking in uses if claim))

    def bind(
        self, node: ResourceNode, uses: Iterable[Use], *, oldest: bool = False, every: bool = False
    ) -> list[Binding]:
        """Tie each use to the holders that stay, or else to those that are leaving.

        `oldest` is for a resource that was applied at an unknown time, and `every` for one whose
        action has yet to show which holder it takes.
        """
        bindings = []
        for claim, blocking in uses:
            holders = [each for each in self.holding(claim) if each is not node]
            if oldest and not claim.cidr:
                holders = sorted(holders, key=lambda each: each.created_at)[:1]
            elif not (oldest or every):
                holders = [each for each in holders if not each.leaving] or holders
            bindings += [
                Binding(claim._replace(version=held(each, claim)[0].version), blocking, each.key)
                for each in holders
            ] or [Binding(claim, blocking, None)]
        return bindings

    def record_intent(self, node: ResourceNode, wanted: DesiredState) -> None:
        """Before an action: add the ties that it may have made if it gets only part of the way."""
        state, handler = node.record.state, wanted.handler
        if not wanted.nests:
            self.names.bind(node, handler, {} if wanted.external_id else wanted.properties)
        if declares_ties(handler) and not wanted.external_id:
            me = self.desired(node, wanted)
            state.claims = list(
                dict.fromkeys([*(state.claims or ()), *self.claims_of(handler, me)])
            )
            bound = self.bind(node, self.uses_of(handler, me), every=True)
            state.uses = list(dict.fromkeys([*state.uses, *bound]))
            self.index(node)

    def record_result(self, node: ResourceNode) -> None:
        """After an action: the ties are those that its properties and attributes now show."""
        state, handler = node.record.state, node.handler
        if declares_ties(handler):
            me = self.recorded(node)
            state.claims = self.claims_of(handler, me)
            state.uses = () if state.external else self.bind(node, self.uses_of(handler, me))
        if _takes_part(node):
            self.index(node)

    def widen_users(self, holder: ResourceNode) -> list[ResourceNode]:
        """Add what its users need through its new claims, as a port takes its public address along.

        They keep their old ties too, and so still follow. Returns those that have changed.
        """
        outdated = {
            e.key: e for e, binding in self.users(holder) if not held(holder, binding.claim)
        }
        for user in outdated.values():
            state, uses = user.record.state, self.uses_of(user.handler, self.recorded(user))
            # Only its own action gives a user another version, as of a key.
            gained = (each for each in self.bind(user, uses) if not each.claim.version)
            state.uses = list(dict.fromkeys([*state.uses, *gained]))
            self.index(user)
        return list(outdated.values())

    # Following.

    def ties(self, node: ResourceNode, wanted: DesiredState, mode: OperationMode) -> Ties:
        state, handler = node.record.state, wanted.handler
        if node.absent or node.record.kind != wanted.kind or wanted.external_id:
            return _NO_TIES
        in_the_way = False
        if state.claims and node.status is Status.FAILED and not handler.implements("release"):
            asked = self.claims_of(handler, self.desired(None, wanted))
            in_the_way = any(held(node, each) for each in asked)
        return Ties(self.followed(node, mode), in_the_way, _is_misplaced(node, wanted, mode))

    def followed(self, node: ResourceNode, mode: OperationMode) -> dict[str, bool]:
        """The properties that lead to a claim which has changed hands, and whether that is sure."""
        found: dict[str, bool] = {}
        for binding in node.record.state.uses:
            name = binding.claim.property
            if binding.holder and name and (sure := self._has_moved(binding)) is not None:
                replaces = node.handler.properties.on_change(name) is OnChange.REPLACE
                # Nobody approved an adjustment's replacing of what still works.
                if not (mode.adjusting and replaces and not binding.blocking):
                    found[name] = found.get(name, False) or sure
        for name, sure in self.names.moved(node):
            found[name] = found.get(name, False) or sure
        return found

    def _has_moved(self, binding: Binding) -> bool | None:
        """None if the claim is where it was, and otherwise whether the move is sure."""
        claim, holder = binding.claim, self.resource(binding.holder or "")
        if holder and not holder.leaving:
            if held(holder, claim):
                return False if holder.conditional and binding.blocking else None
            if not claim.version:
                return not holder.tentative
        successor = next((each for each in self.holding(claim) if not each.leaving), None)
        if successor and successor.record.state.external:
            return None
        sure = not any(each and each.tentative for each in (holder, successor))
        if claim.version:
            version = held(successor, claim)[0].version if successor else claim.version
            return None if version == claim.version else sure and version != _SPELT_UNKNOWN
        if holder is None:
            return None
        retained = holder.record.state.deletion_policy is DeletionPolicy.RETAIN
        return sure if successor or (binding.blocking and not retained) else None


def held(node: ResourceNode, claim: Claim) -> list[Claim]:
    """The resource's claims that collide with this one."""
    return [each for each in node.record.state.claims or () if each.collides(claim)]


@dataclass(slots=True)
class _Known:
    holders: Holders
    handler: ResourceType[Any]
    node: ResourceNode | None
    given: JsonObject
    attributes: Mapping[str, Json]
    data: Mapping[str, Json]
    _forms: PropertyForms | None = None

    @property
    def id(self) -> str | None:
        return self.node.id if self.node else None

    @property
    def claims(self) -> Sequence[Claim]:
        return (self.node and self.node.record.state.claims) or ()

    @property
    def properties(self) -> JsonObject:
        return (self._forms or self._resolve()).normalised

    @property
    def parsed(self) -> Properties:
        return (self._forms or self._resolve()).parsed

    def _resolve(self) -> PropertyForms:
        with_ids = self.holders.names.with_ids(self.node, self.handler, self.given)
        self._forms = self.holders.forms.of(self.handler.properties, with_ids)
        return self._forms

    def find(self, reference: Json) -> KnownResource | None:
        found = self.holders.find(reference) if reference and isinstance(reference, str) else None
        return self.holders.recorded(found) if found else None

    def holder(self, claim: Claim) -> KnownResource | None:
        usable = _usable(claim)
        holders = self.holders.holding(usable) if usable else ()
        found = min(holders, key=lambda each: each.leaving, default=None)
        return self.holders.recorded(found) if found else None


def _is_misplaced(node: ResourceNode, wanted: DesiredState, mode: OperationMode) -> bool:
    state, handler = node.record.state, wanted.handler
    if state.external or not (hints := node.placement_hints):
        return False
    if (doubt := handler.placement_doubt(state.attributes, hints)) is None:
        return False
    # A rollback has asked the cloud nothing, but what it undoes holds nothing to lose.
    undone = mode.undoes(node.record) and state.operation != mode.operation
    return undone or mode.answers.must_move(node.record, wanted, doubt)


def _takes_part(node: ResourceNode) -> bool:
    """A nested stack's resources stand for it, unless it has cloud objects of its own."""
    return not node.child or _declares(node)


def _declares(node: ResourceNode) -> bool:
    try:
        return declares_ties(node.handler)
    except NotFound:  # Its plug-in is not installed, which its next action reports.
        return False


def _asked(method: Callable[[KnownResource], Iterable[T]], me: KnownResource) -> list[T]:
    """The properties are not yet validated, and the resource's own step reports bad ones."""
    try:
        return list(method(me))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        log.warning("%s raised %s", method.__qualname__, type(error).__name__)
        return []


def _usable(claim: Claim) -> Claim | None:
    _, name, within, cidr = claim[:4]
    texts = isinstance(name, str) and isinstance(within, str) and isinstance(cidr, str)
    if not (texts and (name or within or cidr)) or _SPELT_UNKNOWN in (name, within, cidr):
        return None
    try:
        claim = claim.normalised()
    except ValueError:
        return None
    unknown = claim.version and has_unknown(claim.version)
    return claim._replace(version=_SPELT_UNKNOWN) if unknown else claim
