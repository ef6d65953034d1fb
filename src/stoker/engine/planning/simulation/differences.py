"""Words what a change alters for a plan, masking what is secret."""

from collections.abc import Collection, Iterator, Sequence

from stoker.engine.planning.decide import Change, Verb
from stoker.engine.planning.desired_state import DesiredState
from stoker.engine.planning.plan import Difference
from stoker.model.values import MASK, Json, same, secret_keys
from stoker.plugin.private.groups import Itemising
from stoker.plugin.private.nesting import NestingType
from stoker.store.records import ResourceRecord


def describe_property(
    handler: object,
    name: str,
    old: Json,
    new: Json,
    marks: tuple[Collection[str], Collection[str]],
    *,
    forces: bool,
) -> Iterator[Difference]:
    """`marks` has the secret marks of the old properties, and those of the new."""
    secret_sides = [each for each in marks if name in each]
    keys = [secret_keys(name, each) for each in secret_sides]
    if keys and all(keys) and all(isinstance(each, dict | None) for each in (old, new)):
        before, after, hidden = old or {}, new or {}, set[str]().union(*keys)
        for key in {**before, **after}:
            if not same(was := before.get(key), now := after.get(key)):
                yield difference(f"{name}.{key}", was, now, key in hidden, forces)
    elif not keys and (items := _items(handler, name, old, new)):
        yield from (Difference(*each, forces, itemised=True) for each in items)
    else:
        yield difference(name, old, new, bool(keys), forces)


def _items(handler: object, name: str, old: Json, new: Json) -> Sequence[tuple[str, Json, Json]]:
    # Checking for a protocol is slow, and only nesting types have this one.
    if isinstance(handler, NestingType) and isinstance(handler, Itemising):
        return handler.itemise(name, old, new) or ()
    return ()


def difference(name: str, old: Json, new: Json, secret: bool, forces: bool) -> Difference:
    if secret:
        old, new = (None if each is None else MASK for each in (old, new))
    return Difference(name, old, new, forces)


def differences(
    record: ResourceRecord, wanted: DesiredState, change: Change
) -> Iterator[Difference]:
    if change.verb is Verb.NONE:
        return
    state = record.state
    fresh = change.verb in (Verb.CREATE, Verb.ADOPT, Verb.READ) or record.kind != wanted.kind
    if fresh:
        before, after, names = {}, wanted.properties, list(wanted.properties)
    else:
        model = wanted.handler.properties
        before, after = model.normalised(state.properties), model.normalised(wanted.properties)
        names = [name for name in (*change.changed, *change.renamed) if name not in change.followed]
    for name in names:
        values, marks = (before.get(name), after.get(name)), (state.secret, wanted.secret)
        forces = name == change.cause
        yield from describe_property(wanted.handler, name, *values, marks, forces=forces)
    if change.verb not in (Verb.UPDATE, Verb.REPLACE):
        return
    if fresh:
        yield Difference("type", record.type, wanted.type, forces_replacement=True)
    hidden = state.secret_metadata or wanted.metadata.secret
    for name, old, new, secret in (
        ("metadata", state.metadata, wanted.metadata.value, hidden),
        ("update_policy", state.update_policy, wanted.update_policy, hidden),
        ("deletion_policy", state.deletion_policy, wanted.deletion_policy, False),
        ("replace_policy", state.replace_policy, wanted.replace_policy, False),
    ):
        if not same(old, new):
            yield difference(name, old, new, secret, False)
