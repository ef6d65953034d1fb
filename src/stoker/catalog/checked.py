"""The results of compiling and validating, which the engine takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.model.diagnostics import Diagnostic
from stoker.model.values import JsonObject
from stoker.plugin import ResourceType
from stoker.template.blueprint import Blueprint, ResourceDefinition
from stoker.template.parsed.last_result import LastResult

TEMPLATE_TYPE = "Stoker::Template"  # The unlisted type behind every template used as a type.
# No list shows these, and no template may name them.
INTERNAL_TYPES = frozenset(
    {TEMPLATE_TYPE, "Stoker::Unit", "Stoker::SharedUnit", "Stoker::UnitVolume"}
)


def type_name(definition: ResourceDefinition) -> str:
    """The name under which the catalog finds the definition's type."""
    return TEMPLATE_TYPE if definition.is_template else definition.implementation


@dataclass(frozen=True, slots=True)
class Checked:
    """One stack's blueprint, with every type known and the graph complete and acyclic."""

    blueprint: Blueprint
    requires: Mapping[str, frozenset[str]]  # For each resource, with implied dependencies.
    # In a group, the stack of the member that was compiled last.
    last_member: LastResult["Checked"] = field(default_factory=LastResult, compare=False)


@dataclass(frozen=True, slots=True)
class ValidatedResource:
    """A resource at any depth, as far as it is known with nothing made."""

    path: tuple[str, ...]
    definition: ResourceDefinition
    type: ResourceType[Any]
    properties: JsonObject  # As given; may hold UNKNOWN.
    secret: frozenset[str]
    region: str | None = None  # Where a stack above it names one.


@dataclass(frozen=True, slots=True)
class Validation:
    root: Checked
    resources: Sequence[ValidatedResource]
    warnings: Sequence[Diagnostic]
    imports: frozenset[str] = frozenset()  # Of the whole tree.
    # By the path of the resource that stands for each. Like `resources`, it may be a sample.
    nested: Mapping[tuple[str, ...], Checked] = field(default_factory=dict)
