"""Finds types by name, and checks templates against them."""

from typing import Any

from stoker.catalog import heat_names
from stoker.catalog.checked import INTERNAL_TYPES, Checked, Validation
from stoker.catalog.registry import TypeRegistry
from stoker.catalog.resolution import UNAVAILABLE, checked_stack, draft_child
from stoker.catalog.size_estimate import refuse_if_group_too_large
from stoker.catalog.tree_validation import TreeValidator
from stoker.model.errors import BadRequest, Forbidden, NotFound
from stoker.model.limits import Limits
from stoker.model.values import Marked, Notes
from stoker.plugin import ResourceType
from stoker.plugin.private.nesting import Child, MembersChild
from stoker.template.blueprint import Bundle, StackIdentity
from stoker.template.compile import compiler
from stoker.template.garbage_collection import collector_paused

_DEFAULT_LIMITS = Limits()


class Catalog:
    """Safe to share between threads. Each method that takes a template raises InvalidTemplate."""

    def __init__(self, limits: Limits = _DEFAULT_LIMITS) -> None:
        self.limits = limits
        self._registry = TypeRegistry()

    def find(self, name: str) -> ResourceType[Any]:
        """The one instance of the type. Raises NotFound."""
        if found := self._registry.loaded.get(name) or self._registry.get(
            heat_names.present_name(name)
        ):
            return found
        raise NotFound(f"The Resource Type ({name}) could not be found.")

    def find_for(self, name: str, *, administrator: bool) -> ResourceType[Any]:
        """As `find`, for a name that a user gives, with Heat's answers for types that we lack."""
        if heat_names.is_for_administrators(heat_names.present_name(name)) and not administrator:
            raise Forbidden(heat_names.FORBIDDEN.format(name))
        if name not in INTERNAL_TYPES and (
            found := self._registry.get(heat_names.present_name(name))
        ):
            return found
        if reason := heat_names.why_unavailable(name):
            raise BadRequest(reason, kind=UNAVAILABLE)
        raise NotFound(f"The Resource Type ({name}) could not be found.")

    def is_of_openstack(self, name: str) -> bool:
        return self._registry.is_of_openstack(heat_names.as_heat_means(name))

    def add(self, name: str, type: ResourceType[Any]) -> None:
        """Offer a type that no package has installed, in place of any other of that name."""
        self._registry.loaded[name] = type

    def names(self) -> list[str]:
        """The types to offer, sorted. Old names that still work are left out."""
        return self._registry.names()

    def compile(self, bundle: Bundle, identity: StackIdentity) -> Checked:
        """Compile the root stack alone. Its properties are not checked: `validate` does that."""
        return checked_stack(self._registry, self._draft(bundle, identity).finished())

    def _draft(
        self, bundle: Bundle, identity: StackIdentity, *, unset_is_unknown: bool = False
    ) -> compiler.Draft:
        def resolves_references(name: str) -> bool:
            found = self._registry.get(name)
            return bool(found and found.resolves_references)

        return compiler.draft_bundle(
            bundle,
            identity,
            limits=self.limits,
            unset_is_unknown=unset_is_unknown,
            resolves_references=resolves_references,
        )

    def compile_child(
        self,
        parent: Checked,
        resource: str,
        child: Child,
        identity: StackIdentity,
        *,
        metadata: Marked,
        update_policy: Marked,
        notes: Notes = (),
    ) -> Checked:
        if isinstance(child, MembersChild):
            refuse_if_group_too_large(
                self._registry, self.limits, parent, resource, child, identity
            )
        draft = draft_child(
            parent,
            resource,
            child,
            identity,
            metadata=metadata,
            update_policy=update_policy,
            notes=notes,
        )
        blueprint = draft.finished()
        if alike := parent.last_member.get(id(blueprint.resources)):
            return Checked(blueprint, alike.requires)
        checked = checked_stack(self._registry, blueprint)
        if parent.blueprint.origin.group is not None:
            parent.last_member.keep(id(checked.blueprint.resources), checked)
        return checked

    def validate(
        self,
        bundle: Bundle,
        identity: StackIdentity,
        *,
        unset_is_unknown: bool = False,
        describing: bool = False,
    ) -> Validation:
        """Check the whole tree, and raise every problem in one refusal.

        In `resources`, some members of a group stand for those like them. With `describing`, a
        property that a nested template does not declare draws only a warning.
        """
        with collector_paused():
            draft = self._draft(bundle, identity, unset_is_unknown=unset_is_unknown)
            return TreeValidator(self._registry, self.limits, identity, describing=describing).run(
                draft
            )
