"""Parses and stores incoming signals, and waits for enough of them."""

import json

from stoker.clouds.cloud import Cloud
from stoker.model.errors import BadRequest
from stoker.model.guests.signals import FAILURE, SUCCESS, Signal, Tally
from stoker.model.values import Json, JsonObject
from stoker.plugin import Finding, ResourceContext, Step, StepFailed, WaitTimedOut
from stoker.plugin.private.signals import Signals
from stoker.resources.shared.concurrency import pause
from stoker.resources.waiting.rehearsal import ANSWER, is_answered, show_wait

_NATIVE = {"id": "id", "status": "status", "reason": "reason", "data": "data"}
_CFN = {"id": "UniqueId", "status": "Status", "reason": "Reason", "data": "Data"}
_LONGEST_ID = 255
_LONGEST_QUOTE = 1000
_NEARLY_ENOUGH = 10
_GATHER_SECONDS = 0.25


def read_signal(body: Json) -> Signal:
    """In either dialect's spelling. Any field may be left out. Raises BadRequest."""
    fields = _object(body)
    return _read(fields, _CFN if fields.keys() & _CFN.values() else _NATIVE)


def read_cfn_signal(body: Json) -> Signal:
    """CloudFormation's form, in which every field must be given."""
    fields = _object(body)
    if missing := [name for name in _CFN.values() if name not in fields]:
        raise BadRequest(f"The signal lacks {', '.join(map(json.dumps, missing))}.")
    return _read(fields, _CFN)


def no_sender_warning(cloud: Cloud, transport: Json = None) -> list[Finding]:
    """For a preflight: a warning where no machine will ever send the signal."""
    if cloud.type_name != "sim" or transport == "NO_SIGNAL":
        return []
    message = (
        f'the cloud "{cloud.name}" runs nothing, so no machine will signal; '
        "whatever waits for a signal needs one from you"
    )
    return [Finding("", message, warning=True)]


def accept(step: ResourceContext, signal: Signal) -> None:
    step.service(Signals).add(
        signal,
        event=lambda stored: f"Signal: status:{stored.status} reason:{_quote(stored.reason)}",
    )


async def let_signals_gather(seen: Tally, expected: int) -> None:
    """While many signals are still to come, those of a short time are counted together."""
    if seen.successes and expected - seen.successes - seen.failures > _NEARLY_ENOUGH:
        await pause(_GATHER_SECONDS)


async def await_signals(step: Step, key: str, count: int, timeout: float) -> list[Signal]:
    """Wait until the resource `key` has `count` signals. The first FAILURE fails the step."""
    signals = step.service(Signals)
    seen = Tally(0, 0)
    if is_answered(step, "its signals"):
        return [Signal(str(each + 1), reason=ANSWER, data=ANSWER) for each in range(count)]

    async def enough() -> Tally | None:
        nonlocal seen
        await let_signals_gather(seen, count)
        seen = await signals.tally(key)
        if seen.failures or seen.successes >= count:
            return seen
        missing = count - seen.successes
        more = " more" if seen.successes else ""
        show_wait(step, f"{missing}{more} signal{'s' if missing > 1 else ''}")
        return None

    try:
        await step.wait(enough, what="signals", timeout=timeout, topics=[signals.topic(key)])
    except WaitTimedOut:
        message = f"{seen.successes} of {count} received in {timeout:g} seconds"
        raise WaitTimedOut(f"WaitConditionTimeout: {message}") from None
    received = await signals.received(key)
    if seen.failures:
        reasons = ";".join(each.reason or "" for each in received if each.status == FAILURE)
        raise StepFailed(f"WaitConditionFailure: {_quote(reasons)}")
    return received


def _object(body: Json) -> JsonObject:
    if not isinstance(body, dict | None):
        raise BadRequest("A signal must be a JSON object.")
    return body or {}


def _read(fields: JsonObject, spelling: dict[str, str]) -> Signal:
    for name in fields:
        if name not in spelling.values():
            known = ", ".join(spelling.values())
            raise BadRequest(f'A signal has no field "{_quote(name)}"; its fields are {known}.')
    id, status, reason, data = (fields.get(name) for name in spelling.values())
    if status not in (None, SUCCESS, FAILURE):
        raise BadRequest(f'The signal\'s "{spelling["status"]}" must be {SUCCESS} or {FAILURE}.')
    if not isinstance(reason, str | None):
        raise BadRequest(f'The signal\'s "{spelling["reason"]}" must be a string.')
    if id is not None:
        if type(id) not in (str, int, float) or len(str(id)) > _LONGEST_ID:
            raise BadRequest(
                f'The signal\'s "{spelling["id"]}" must be a number, '
                f"or a string of at most {_LONGEST_ID} characters."
            )
        id = str(id)
    return Signal(id, status or SUCCESS, reason, data)


def _quote(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
