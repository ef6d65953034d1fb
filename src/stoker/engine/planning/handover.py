"""Works out who must give up what, and in which order, before one resource can act."""

from collections.abc import Callable, Collection, Sequence

from stoker.engine.planning.decide import Change, Refusal, Verb
from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.holders import Holders, declares_ties, held
from stoker.engine.planning.nodes import Release
from stoker.engine.requests.protection import fate, refuse_if_protected
from stoker.engine.state.resource_node import ResourceNode
from stoker.model.claims import Claim
from stoker.model.states import DeletionPolicy
from stoker.store.records import Condition

# Whether a current resource will no longer ask for a claim once the whole update is done.
GivesUp = Callable[[ResourceNode, Claim], bool]


def releases_for(
    chosen: ResourceNode, wanted: DesiredState, change: Change, holders: Holders, gives_up: GivesUp
) -> list[Release]:
    """Each release comes after those of the resources that block it."""
    current = chosen.stack.resources[chosen.name]
    replacing = change.verb is Verb.REPLACE
    if chosen is current and not (replacing or declares_ties(wanted.handler)):
        return []
    outgoing = [each for each in {current: None, chosen: None} if each is not chosen or replacing]
    found = _Releases(holders, current)
    if declares_ties(wanted.handler) and not wanted.external_id:
        taker = None if replacing else chosen
        claims = holders.claims_of(wanted.handler, holders.desired(taker, wanted))
        for claim in claims:
            for holder in holders.holding(claim):
                if holder is taker or holder.record.state.external:
                    continue
                if holder in outgoing or holder.leaving or gives_up(holder, claim):
                    found.add(holder, held(holder, claim))
        if taker:
            dropped = [
                each
                for each in taker.record.state.claims or ()
                if each.property in change.changed and not any(map(each.collides, claims))
            ]
            found.add_users(taker, dropped)
    for node in filter(_is_always_released, outgoing):
        found.add(node, ())
    return found.in_order()


def _is_always_released(node: ResourceNode) -> bool:
    """Whether it may hold more than it has declared, as one that never came up may."""
    state = node.record.state
    if node.absent or state.external or not node.handler.implements("release"):
        return False
    unsound = state.condition is not Condition.SOUND
    retained = fate(node.record, replaced=True) is DeletionPolicy.RETAIN
    return not declares_ties(node.handler) or (unsound and not retained)


class _Releases:
    def __init__(self, holders: Holders, taker: ResourceNode) -> None:
        self._holders, self._taker = holders, taker
        self._found: dict[str, Release] = {}
        self._blockers: dict[str, dict[str, None]] = {}

    def add(self, node: ResourceNode, claims: Sequence[Claim]) -> None:
        earlier = self._found.get(node.key)
        if earlier and set(claims) <= set(earlier.claims):
            return
        asked = _with_their_parts(node, [*(earlier.claims if earlier else ()), *claims])
        deletes = node.handler.release_deletes(self._holders.recorded(node), asked)
        self._found[node.key] = Release(node, asked, deletes, self._taker)
        self.add_users(node, (node.record.state.claims or ()) if deletes else asked)

    def add_users(self, holder: ResourceNode, lost: Sequence[Claim]) -> None:
        for user, binding in list(self._holders.users(holder)) if lost else ():
            if binding.blocking and any(map(binding.claim.collides, lost)):
                self._blockers.setdefault(holder.key, {})[user.key] = None
                self.add(user, [binding.claim])

    def in_order(self) -> list[Release]:
        waiting, ordered = dict(self._found), []

        def place(key: str) -> None:
            if release := waiting.pop(key, None):
                for each in self._blockers.get(key, ()):
                    place(each)
                ordered.append(release)

        for key in self._found:
            place(key)
        return ordered


def _with_their_parts(node: ResourceNode, claims: Collection[Claim]) -> list[Claim]:
    state = node.record.state
    context = {each.part for each in claims} - {""}
    own = (*(state.claims or ()), *(binding.claim for binding in state.uses))
    return list(dict.fromkeys([*claims, *(each for each in own if each.part in context)]))


def record_release(release: Release) -> None:
    """Once it has been made, the resource no longer holds or uses those."""
    state = release.resource.record.state
    if state.claims is not None and release.deletes:
        state.claims = state.uses = ()
    elif state.claims is not None:
        state.claims = [each for each in state.claims if each not in release.claims]
        state.uses = [each for each in state.uses if each.claim not in release.claims]


def refuse_if_kept(release: Release, made_before: float | None) -> None:
    """Raises Refusal where a protection or a policy bars the release."""
    node = release.resource
    replaced = release.by_successor or node.record.state.replaced or not node.leaving
    if release.deletes or (node.leaving and not release.by_successor):
        refuse_if_protected(node, replaced=replaced and release.deletes, made_before=made_before)
    ours_to_undo = made_before is not None and node.created_at >= made_before
    if release.deletes and not ours_to_undo and _is_retained(node, replaced):
        path, taker = ("/".join(each.path) for each in (node, release.taker))
        other = "its replacement" if release.by_successor else taker
        raise Refusal(
            "NotSupported",
            f"{path} must be deleted to make way for {other}, but its deletion policy retains it",
        )


def _is_retained(node: ResourceNode, replaced: bool) -> bool:
    if fate(node.record, replaced=replaced) is DeletionPolicy.RETAIN:
        return True
    holder = node.stack.parent
    return bool(holder and holder.leaving and _is_retained(holder, holder.record.state.replaced))
