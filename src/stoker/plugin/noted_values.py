"""Settles the notes on a resource's evaluated properties, by what its type declares."""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

from stoker.model.notes import Path, ambiguity, substitute
from stoker.model.values import Json, JsonObject, Note, Notes, follow
from stoker.plugin.coercion import Problem
from stoker.plugin.markers import Usage
from stoker.plugin.properties import Properties
from stoker.plugin.shape import Shape, shape_of

# A code such as 012345, a time or a pair of ports such as 22:22, or a version such as 1.10.
_MEANT_AS_TEXT = re.compile(r"0\d+|[\d:]+:\d+|\d+\.\d+0")


class Settled(NamedTuple):
    values: JsonObject  # What the type is given, and what is recorded.
    notes: Notes  # Those that may still matter to a nested stack, or to a reader of an attribute.
    problems: list[Problem]


def settle(
    model: type[Properties],
    given: JsonObject,
    notes: Notes,
    recorded: JsonObject | None = None,
    *,
    first_release: bool = False,
) -> Settled:
    """Gives strings their typed text and nulls their meaning, and refuses failed look-ups.

    A null that is in the `recorded` properties too stays: the resource was made with the default.
    A definition that the `first_release` accepted keeps its meaning, whatever has been refused
    since, so that its stack still heals, scales and rolls back.
    """
    if first_release:
        return Settled(model.as_once_accepted(given), (), [])
    if not notes and None not in given.values():
        return Settled(given, (), [])
    made_with = recorded or {}
    root = shape_of(model)
    changes: dict[Path, Json] = {
        (name,): field.null_means.value
        for name, value in given.items()
        if value is None
        and (field := root.at([name]))
        and field.null_means
        and made_with.get(name, "") is not None
    }
    if not notes:
        return Settled(substitute(given, changes), (), [])
    kept, problems = [], []
    as_text = model.text_properties(given)
    for note in notes:
        shape, value = root.at(note.path), follow(given, note.path)
        if note.miss:
            kept.append(note)
            if _may_widen_access(root, note.path):
                message = f"{note.miss}, and without that value access could be wider than meant"
                problems.append(Problem(note.path, message, "check the spelling of each key"))
        elif not isinstance(value, int | float):
            continue  # The group that handed the note down has set this property itself.
        elif shape and shape.kind == "boolean":
            continue
        elif _wants_text(root, note, value, as_text):
            changes[note.path] = note.typed
        elif shape is None or shape.kind == "any":
            kept.append(note)
        elif complaint := ambiguity(note.typed, value):
            problems.append(Problem(note.path, complaint, "write it in decimal"))
    return Settled(substitute(given, changes), tuple(kept), list(dict.fromkeys(problems)))


def forwarded_notes(model: type[Properties], notes: Notes) -> Notes:
    """The notes of what a nesting type hands down as parameters, or as its members' properties."""
    root = shape_of(model)
    if root.free_form:
        return notes
    found = []
    for note in notes:
        shapes = _along(root, note.path)
        depth = next((at for at, e in enumerate(shapes) if e.usage is Usage.FORWARDED), None)
        if depth is not None:
            found.append(note._replace(path=note.path[depth:]))
        elif note.miss and len(shapes) > len(note.path) and shapes[-1].has(Usage.FORWARDED):
            found.append(note._replace(path=()))
    return tuple(found)


def _along(root: Shape, path: Path) -> list[Shape]:
    """The shape at each depth of `path`, from the root, as far as any is declared."""
    shapes = [root]
    for key in path:
        if (below := shapes[-1].at([key])) is None:
            break
        shapes.append(below)
    return shapes


def _may_widen_access(root: Shape, path: Path) -> bool:
    """Whether the part is inside a property that restricts access, or should have held one."""
    shapes = _along(root, path)
    if any(each.usage is Usage.RESTRICTS_ACCESS for each in shapes):
        return True
    return len(shapes) > len(path) and shapes[-1].has(Usage.RESTRICTS_ACCESS)


def _wants_text(root: Shape, note: Note, value: Json, as_text: Collection[str]) -> bool:
    shapes = _along(root, note.path)
    if len(shapes) > len(note.path) and shapes[-1].kind == "string":
        return True
    if len(note.path) == 1 and note.path[0] in as_text:
        return True
    if shapes[-1].usage is Usage.AS_YAML:
        return not isinstance(value, bool) and bool(_MEANT_AS_TEXT.fullmatch(note.typed))
    # Deeper parts are written as JSON. A value that JSON spells as it was typed keeps its kind.
    direct = shapes[-1].usage is Usage.AS_TEXT and len(shapes) >= len(note.path)
    return direct and json.dumps(value) != note.typed
