"""Requests that give a stack a definition: create, adopt and update, and their plans."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from stoker.catalog.availability import why_only_rehearsed
from stoker.engine.planning.approval import Approval, Harm, harms_of, unapproved
from stoker.engine.planning.decide import Verb
from stoker.engine.planning.plan import Entry, Plan
from stoker.engine.planning.scope import changed_outputs
from stoker.engine.queue.enqueue import (
    OnAccept,
    in_progress,
    lock_live,
)
from stoker.engine.requests.acceptance import (
    accept_create,
    accept_update,
    new_record,
    refuse_if_outdated,
    refuse_update,
    root_definition_id,
)
from stoker.engine.requests.adoption import read_export
from stoker.engine.requests.change_requests import Accepted, NewStack, Revised
from stoker.engine.requests.proposal import Proposal
from stoker.engine.requests.resizing import load_for_resize
from stoker.engine.requests.rollbacks import begin_late_rollback, refuse_rollback
from stoker.engine.requests.trusts import callers_trust
from stoker.engine.runtime.context import EngineContext
from stoker.engine.runtime.kept_definitions import Compiled
from stoker.engine.runtime.worker import off_the_loop
from stoker.engine.state.loading import bundle_of, load_tree
from stoker.engine.state.tree import Tree
from stoker.model.errors import BadRequest, Conflict
from stoker.model.states import Status
from stoker.model.values import JsonObject
from stoker.store.operation_options import OperationOptions
from stoker.store.queries import exports
from stoker.store.queries.stacks import (
    get_definition,
    get_stack,
    has_protection,
)
from stoker.store.queries.subtrees import count_under
from stoker.store.records import OperationKind, OperationRecord, StackRecord
from stoker.template.blueprint import Bundle
from stoker.template.bundles.legacy import with_legacy_scalars


class Changes:
    def __init__(self, context: EngineContext) -> None:
        self._context = context

    async def create(self, new: NewStack, on_accept: OnAccept | None = None) -> Accepted:
        context, bundle = self._context, new.bundle
        options = OperationOptions(deletes_on_failure=new.deletes_on_failure)
        context.database.require_space()
        kind = OperationKind.CREATE
        if new.adopt_data is not None:
            bundle, resources = await off_the_loop(
                read_export, context.database.keyring, new.adopt_data, bundle, context.limits
            )
            kind, options = OperationKind.ADOPT, OperationOptions(resources=resources)
        tree = Tree(context.catalog, [new_record(new, kind)])
        proposal = await Proposal.examine(context, tree, bundle)
        if new.refuses_rehearsal:
            cloud = await context.gate.source.open(new.cloud)
            for each in proposal.validation.resources:
                if reason := why_only_rehearsed(each.definition.type, each.type, cloud):
                    raise BadRequest(reason, kind="ResourceTypeUnavailable")
        await proposal.preflight(context, tree, None)
        stack = tree.root.record
        async with callers_trust(context, stack) as store_trust:

            def accept(connection: Connection) -> OperationRecord:
                begun = accept_create(
                    connection, context.limits, stack, proposal, kind, options, new.snapshot
                )
                store_trust(connection)
                if on_accept:
                    on_accept(connection, stack)
                return begun

            operation = await context.database.write(accept)
        return self._accepted(stack, operation, proposal)

    async def update(
        self, stack_id: str, revised: Revised, on_accept: OnAccept | None = None
    ) -> Accepted:
        context = self._context
        context.database.require_space()
        stack, stored, proposal, protected = await self._propose(stack_id, revised.bundle)
        if proposal.nests and revised.approval is None:
            proposal.same_as = ""  # Heat's clients expect every nested stack to show the update.
        part = await load_for_resize(context, stack, stored, proposal)
        proposal.resizes_at = stack.revision if part else None
        # A client that sees no plan must not lose a machine to the zone of a new volume.
        proposal.answers.may_move = revised.approval is not None
        if not proposal.same_as and (protected or proposal.concerns_a_cloud or proposal.may_move):
            plan = await self._plan(part or await load_tree(context, stack.id), proposal)
            if barred := next((each for each in plan.entries if each.protected), None):
                raise Conflict(barred.refusal, kind="Protected")
            refuse_if_outdated(stack, revised)
            if stack.status is not Status.IN_PROGRESS:
                _refuse_if_unapproved(plan.entries, revised.approval)
        async with callers_trust(context, stack_id) as store_trust:
            stack, operation = await context.database.write(
                accept_update, stack_id, revised, proposal, store_trust, on_accept
            )
        return self._accepted(stack, operation, proposal)

    async def roll_back(self, stack_id: str, on_accept: OnAccept) -> None:
        """Return a failed stack to the last definition that it reached, or empty a new one."""
        context, answers = self._context, set[str]()
        seen = await context.database.read(get_stack, stack_id)
        refuse_rollback(seen)
        if seen.settled_definition_id:  # Planning finds the changed names that replace nothing.
            settled = await context.database.read(get_definition, seen.settled_definition_id)
            tree = Tree(context.catalog, [seen])
            proposal = await Proposal.examine(context, tree, bundle_of(settled))
            proposal.answers.may_move = False
            await self._plan(await load_tree(context, stack_id), proposal)
            answers = proposal.answers.known

        def accept(connection: Connection) -> OperationRecord:
            stack = lock_live(connection, stack_id)
            if stack.operation_id != seen.operation_id:
                raise in_progress(stack, stack.action)
            begun = begin_late_rollback(connection, stack, answers)
            on_accept(connection, stack)
            return begun

        context.queue_changed(stack_id, (await context.database.write(accept)).id)

    async def plan_create(self, new: NewStack) -> Plan:
        context = self._context
        exported = await context.database.read(exports.exported_values, new.project)
        tree = Tree(context.catalog, [new_record(new, OperationKind.CREATE)], (), exported)
        tree.root.unmade = True
        proposal = await Proposal.examine(context, tree, new.bundle)
        return await self._plan(tree, proposal)

    async def plan_update(self, stack_id: str, bundle: Bundle, *, whole: bool = False) -> Plan:
        """Only with `whole` is the plan sure to have an entry for each unchanged resource."""
        context = self._context
        stack, stored, proposal, _ = await self._propose(stack_id, bundle)
        if proposal.same_as and not whole:
            count = await context.database.read(count_under, stack.id)
            return Plan([], proposal.warnings, stack.revision, proposal.blueprints, count)
        part = None if whole else await load_for_resize(context, stack, stored, proposal)
        existing = part.unread + len(part.seen) if part else 0
        plan = await self._plan(part or await load_tree(context, stack.id), proposal, outputs=True)
        unread = existing - sum(bool(each.recorded) for each in plan.entries) if part else 0
        return replace(plan, revision=stack.revision, unread=unread)

    async def bundle(self, stack_id: str) -> Bundle:
        """What a root stack was last given, secrets and all."""

        def read(connection: Connection) -> Bundle:
            stack = get_stack(connection, stack_id)
            return bundle_of(get_definition(connection, root_definition_id(stack)))

        return await self._context.database.read(read)

    async def _propose(
        self, stack_id: str, bundle: Bundle
    ) -> tuple[StackRecord, JsonObject, Proposal, bool]:
        def read(connection: Connection) -> tuple[StackRecord, JsonObject, bool]:
            stack = get_stack(connection, stack_id)
            refuse_update(connection, stack)
            stored = get_definition(connection, root_definition_id(stack))
            return stack, stored, has_protection(connection, stack_id)

        stack, stored, protected = await self._context.database.read(read)
        bundle = await off_the_loop(
            with_legacy_scalars, bundle, bundle_of(stored), self._context.limits
        )
        proposal = await Proposal.examine(
            self._context, Tree(self._context.catalog, [stack]), bundle, stored
        )
        proposal.refuse_changed_immutables(stored["immutable"])
        return stack, stored, proposal, protected

    async def _plan(self, tree: Tree, proposal: Proposal, *, outputs: bool = False) -> Plan:
        entries = await proposal.plan(tree)
        while await proposal.learn_answers(self._context, tree, entries):
            tree = await load_tree(self._context, tree.root.record.id)
            entries = await proposal.plan(tree)
        await proposal.preflight(self._context, tree, entries)
        plan = Plan(entries, proposal.warnings, None, proposal.blueprints)
        if outputs and tree.root.record.outputs:
            plan.outputs = await off_the_loop(changed_outputs, tree.root, proposal.blueprint)
        tree.dismantle()  # The operation that follows can then use its memory.
        return plan

    def _accepted(
        self, stack: StackRecord, operation: OperationRecord, proposal: Proposal
    ) -> Accepted:
        compiled = Compiled(proposal.validation.root, proposal.zones, proposal.hints)
        self._context.keep_compiled(root_definition_id(stack), compiled)
        self._context.queue_changed(stack.id, operation.id)
        return Accepted(stack, proposal.warnings)


def _refuse_if_unapproved(entries: Sequence[Entry], approval: Approval | None) -> None:
    """What only may happen is left for the operation, which stops if it comes to that."""
    for entry in entries:
        if approval and entry.resource_id and entry.certain and not entry.may_go:
            harms = harms_of(entry) - ({Harm.REBUILD} if entry.action is not Verb.UPDATE else set())
            if harm := approval.lacking(entry.resource_id, harms):
                raise Conflict(unapproved("/".join(entry.path), harm), kind="PlanExceeded")
