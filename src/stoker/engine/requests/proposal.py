"""A definition that a user proposes for a stack, checked in every way that needs no change."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from stoker import __version__
from stoker.catalog.checked import Validation
from stoker.engine.apply.up_to_date import is_up_to_date
from stoker.engine.planning.decide import OperationMode, Verb
from stoker.engine.planning.plan import Entry
from stoker.engine.planning.preflight import (
    Candidate,
    cloud_errors_refused,
    concerns_a_cloud,
    preflight,
)
from stoker.engine.planning.questions import Answers
from stoker.engine.planning.scope import shown_document, shown_parameters
from stoker.engine.planning.simulation.hints import find_hints, needs_hints
from stoker.engine.planning.simulation.planner import plan_entries
from stoker.engine.requests.aws_account import validate_in_account
from stoker.engine.runtime.context import EngineContext
from stoker.engine.runtime.worker import off_the_loop, off_the_loop_if
from stoker.engine.state.loading import stored_definition
from stoker.engine.state.tree import Tree
from stoker.model.diagnostics import Diagnostic
from stoker.model.errors import BadRequest
from stoker.model.json_bytes import dump_json
from stoker.model.values import JsonObject, same
from stoker.plugin.private.nesting import NestingType
from stoker.template.blueprint import Blueprint, Bundle
from stoker.template.bundles.legacy import legacy_warnings


@dataclass(slots=True)
class Proposal:
    bundle: Bundle
    validation: Validation
    zones: Sequence[str]
    hints: JsonObject
    warnings: list[Diagnostic]
    answers: Answers = field(default_factory=Answers)
    resizes_at: int | None = None  # The revision of the stack, if to that it only resizes groups.
    same_as: str = ""  # The identical definition with which the stack is up to date, if any.

    @classmethod
    async def examine(
        cls, context: EngineContext, tree: Tree, bundle: Bundle, stored: JsonObject | None = None
    ) -> "Proposal":
        """Raises InvalidTemplate. Of the tree, only the root stack's own record is read.

        `stored` is the definition that the stack has now.
        """
        bundle, validation = await validate_in_account(context, tree, bundle)
        root, warnings = tree.root.record, [*validation.warnings, *legacy_warnings(bundle)]
        made = cls(bundle, validation, tree.zones, {}, warnings)
        if stored and is_up_to_date(root) and made._is_identical_to(stored):
            made.same_as, made.hints = root.definition_id or "", stored["hints"]
        else:
            slow = needs_hints(validation)
            made.hints = await off_the_loop_if(slow, find_hints, tree, validation)
        return made

    def _is_identical_to(self, stored: JsonObject) -> bool:
        """They are compared as bytes, since functions can see the order of keys."""
        inputs = self._inputs()
        return dump_json(inputs) == dump_json({key: stored.get(key) for key in inputs})

    def _inputs(self) -> JsonObject:
        """All that decides what the definition means, with the versions of its readers."""
        types = {each.definition.implementation: each.type for each in self.validation.resources}
        schemas = {name: each.schema_version for name, each in types.items() if each.schema_version}
        stored = stored_definition(self.bundle, self.blueprint, self.zones)
        return {**stored, "versions": [__version__, schemas]}

    @property
    def blueprint(self) -> Blueprint:
        return self.validation.root.blueprint

    @property
    def blueprints(self) -> dict[tuple[str, ...], Blueprint]:
        stacks = {(): self.validation.root, **self.validation.nested}
        return {path: each.blueprint for path, each in stacks.items()}

    @property
    def concerns_a_cloud(self) -> bool:
        return any(concerns_a_cloud(each.type, each.region) for each in self.validation.resources)

    @property
    def may_move(self) -> bool:
        """A move is declared in a resource's metadata, which only a plan evaluates."""
        return any(each.definition.metadata for each in self.validation.resources)

    @property
    def nests(self) -> bool:
        return any(isinstance(each.type, NestingType) for each in self.validation.resources)

    @property
    def exports(self) -> set[str]:
        return {output.export for output in self.blueprint.outputs.values() if output.export}

    def display_columns(self) -> JsonObject:
        """The columns of the stack that show its definition."""
        return {
            "description": self.blueprint.description,
            "parameters": shown_parameters(self.blueprint),
            "document": shown_document(self.blueprint),
        }

    def stored(self) -> JsonObject:
        return {**self._inputs(), "hints": self.hints, "face": self.display_columns()}

    async def plan(self, tree: Tree) -> list[Entry]:
        """It changes the tree, which is of no more use afterwards."""
        tree.zones, tree.hints = self.zones, self.hints
        mode = OperationMode(resizing=tree.partial, answers=self.answers)
        return await off_the_loop(plan_entries, tree.root, self.validation.root, mode)

    async def learn_answers(
        self, context: EngineContext, tree: Tree, entries: Sequence[Entry]
    ) -> bool:
        """Put the last plan's questions to the cloud. Returns whether that plan is now outdated."""
        questions, self.answers.questions = self.answers.questions, {}
        if not questions:
            return False
        root, known = tree.root.record, len(self.answers.known)
        cloud = await context.gate.source.open(root.cloud)
        in_region = cache(partial(context.gate.guard_questions, cloud))
        regions = {each.record.id: each.record.region for each in tree.stacks()}
        acting = (e.wanted for e in entries if e.wanted and e.action is not Verb.NONE)
        coming = {n for each in acting if isinstance(n := each.properties.get("name"), str)}
        for key, each in questions.items():
            asked = in_region(regions.get(each.record.stack_id))
            with cloud_errors_refused(root.cloud):
                if await each.ask(asked, root.project, coming):
                    self.answers.known.add(key)
        return len(self.answers.known) > known

    async def preflight(
        self, context: EngineContext, tree: Tree, entries: Sequence[Entry] | None
    ) -> None:
        """Ask the cloud about the entries that change; with none, about every resource."""
        concerns = cache(concerns_a_cloud)
        if entries is None:
            validated = self.validation.resources
            candidates = [
                Candidate.from_validation(e) for e in validated if concerns(e.type, e.region)
            ]
        else:
            changing = filter(None, map(_candidate, entries))
            candidates = [each for each in changing if concerns(each.type, each.region)]
        root = tree.root.record
        self.warnings += await preflight(
            context, root.cloud, root.project, candidates, self.validation
        )

    def refuse_changed_immutables(self, immutable: JsonObject) -> None:
        parameters = self.blueprint.parameters
        changed = [
            name
            for name, value in immutable.items()
            if name in parameters and not same(value, parameters[name].value)
        ]
        if changed:
            names = ", ".join(changed)
            message = f"The following parameters are immutable and may not be updated: {names}"
            raise BadRequest(message, kind="ImmutableParameterModified")


def _candidate(entry: Entry) -> Candidate | None:
    wanted, changed = entry.wanted, None
    if wanted is None or wanted.external_id or wanted.opaque or entry.action is Verb.NONE:
        return None
    if entry.action is Verb.UPDATE:
        given = wanted.handler.properties.with_new_names(wanted.properties)
        changed = given.intersection(each.name for each in entry.differences)
        if not changed:
            return None
    return Candidate(
        entry.path,
        wanted.implementation,
        wanted.handler,
        wanted.properties,
        wanted.secret,
        entry.region,
        changed,
        entry.recorded.physical_id if changed and entry.recorded else None,
    )
