"""Stacks, resources and events as Stoker's own routes show them. Times are ISO 8601, in UTC."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Row
from typing_extensions import TypedDict

from stoker.model.values import MASK, Json, JsonObject
from stoker.store.queries.overview import ShownEvent
from stoker.store.records import ResourceRecord, StackRecord


class FailedAdjustmentView(TypedDict):
    """A scale, heal or repair that failed. It leaves the stack's status as it was."""

    purpose: str
    path: str
    reason: str


class ResourceView(TypedDict):
    path: str
    type: str
    status: str
    reason: str
    physical_id: str | None
    stack_id: str
    stack_name: str
    protected: bool
    current: bool
    updated_at: str
    waiting_for: str | None
    waiting_until: str | None


class ResourceDetails(ResourceView):
    """Secret properties and attributes are masked."""

    properties: JsonObject
    attributes: JsonObject


class BriefStackView(TypedDict):
    id: str
    name: str
    project: str
    cloud: str
    status: str
    reason: str
    failed_adjustments: Sequence[FailedAdjustmentView]
    description: str
    created_at: str
    updated_at: str | None
    timeout_mins: float | None
    rollback: bool
    protected: bool
    tags: list[str]


class StackView(BriefStackView):
    """Hidden parameters are masked. So are the `secret_outputs`, unless they were revealed."""

    parameters: dict[str, str]
    outputs: JsonObject
    output_errors: dict[str, str]
    output_descriptions: dict[str, str]
    secret_outputs: list[str]


class StackWithResources(StackView):
    resources: list[ResourceView]


class EventView(TypedDict):
    time: str
    path: str
    type: str
    status: str
    reason: str
    physical_id: str | None


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def timestamp(seconds: float | None) -> str | None:
    """Heat's form of a time, in whole seconds."""
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def brief_stack_view(stack: StackRecord) -> BriefStackView:
    return {
        "id": stack.id,
        "name": stack.name,
        "project": stack.project,
        "cloud": stack.cloud,
        "status": stack.state,
        "reason": stack.reason,
        "failed_adjustments": stack.failed_adjustments,
        "description": stack.description,
        "created_at": iso_time(stack.created_at),
        "updated_at": iso_time(stack.updated_at) if stack.updated_at else None,
        "timeout_mins": stack.timeout_mins,
        "rollback": not stack.disable_rollback,
        "protected": stack.protected,
        "tags": stack.tags,
    }


def stack_view(stack: StackRecord, *, secrets: bool = False) -> StackView:
    outputs = stack.outputs or {}
    return {
        **brief_stack_view(stack),
        "parameters": stack.parameters or {},
        "outputs": {key: output_value(each, secrets=secrets) for key, each in outputs.items()},
        "output_errors": {key: each["error"] for key, each in outputs.items() if each.get("error")},
        "output_descriptions": {
            k: x["description"] for k, x in outputs.items() if x.get("description")
        },
        "secret_outputs": [key for key, each in outputs.items() if each.get("secret")],
    }


def output_value(output: JsonObject, *, secrets: bool) -> Json:
    return MASK if output.get("secret") and not secrets else output.get("value")


def resource_view(resource: ResourceRecord | Row[Any], path: str, stack_name: str) -> ResourceView:
    return {
        "path": path,
        "type": resource.type,
        "status": f"{resource.action}_{resource.status}",
        "reason": resource.reason,
        "physical_id": resource.physical_id,
        "stack_id": resource.stack_id,
        "stack_name": stack_name,
        "protected": resource.protected,
        "current": resource.current,
        "updated_at": iso_time(resource.updated_at or resource.created_at),
        "waiting_for": resource.waiting_for,
        "waiting_until": iso_time(resource.waiting_until) if resource.waiting_until else None,
    }


def event_view(event: ShownEvent) -> EventView:
    return {
        "time": iso_time(event.at),
        "path": event.path,
        "type": event.type,
        "status": f"{event.action}_{event.status}",
        "reason": event.reason,
        "physical_id": event.physical_id,
    }


def path_order(path: str) -> list[str]:
    """A sort key that puts a nested stack before what it holds, and member 2 before member 10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), path).split("/")
