"""What a decision needs to know of the cloud, such as whether two names mean one image.

Decisions do no I/O. So a plan collects such questions, the request asks the cloud and plans again,
and the answers are stored with the operation. Apply then decides exactly as the plan did.
"""

import hashlib
import json
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from stoker.clouds.cloud import Cloud
from stoker.engine.planning.desired_state import DesiredState
from stoker.model.errors import BadRequest
from stoker.model.values import Json, has_unknown, scrub
from stoker.plugin import Renaming, ResourceType, StepFailed
from stoker.store.records import ResourceRecord

# It is given the cloud, the project, and the names that the same update gives to objects.
Ask: TypeAlias = Callable[[Cloud, str, Collection[str]], Awaitable[bool]]


@dataclass(frozen=True, slots=True)
class Question:
    record: ResourceRecord
    ask: Ask


class Answers:
    """A question's answer is no until the cloud has said yes."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = set(known)
        self.questions: dict[str, Question] = {}  # All that have been answered with no.
        self.may_move = True

    def copy(self) -> "Answers":
        """It has the same answers, and keeps its questions apart."""
        twin = Answers(self.known)
        twin.may_move = self.may_move
        return twin

    def means_the_same(
        self, record: ResourceRecord, handler: ResourceType[Any], name: str, old: Json, new: Json
    ) -> bool:
        """Whether a property's two values are known to mean the same. A rollback swaps them."""

        async def ask(cloud: Cloud, project: str, coming: Collection[str]) -> bool:
            try:
                renaming = Renaming(name, old, new)
                return await handler.means_the_same(cloud, project, renaming, coming)
            except StepFailed as error:
                why = scrub(str(error), [old, new] if name in record.state.secret else [])
                message = f"{record.name}: {name}: {why}"
                raise BadRequest(message, kind="StackValidationFailed") from None

        if not handler.implements("means_the_same") or has_unknown(new):
            return False
        values = sorted(json.dumps(each, sort_keys=True) for each in (old, new))
        return self._answer([record.stack_id, record.kind, name, values], Question(record, ask))

    def must_move(self, record: ResourceRecord, wanted: DesiredState, doubt: Json) -> bool:
        """Whether the resource is known to need a replacement in another place."""

        def ask(cloud: Cloud, project: str, _: Collection[str]) -> Awaitable[bool]:
            return wanted.handler.must_move(cloud, project, wanted.properties, doubt)

        return self.may_move and self._answer([record.id, doubt], Question(record, ask))

    def _answer(self, subject: Json, question: Question) -> bool:
        key = hashlib.sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()[:32]
        if key not in self.known:
            self.questions.setdefault(key, question)
        return key in self.known
