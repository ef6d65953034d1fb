"""A machine that Stoker did not make."""

from typing import Annotated, Any, Literal

from pydantic import Field

from stoker.plugin import (
    Attribute,
    Ignored,
    InPlace,
    Outcome,
    Properties,
    ResourceType,
    Step,
    Unsupported,
)
from stoker.plugin.private.guests import credential_for
from stoker.resources.software.boot import collector_settings


class SwiftData(Properties):
    container: str | None = Field(default=None, min_length=1)
    object: str | None = Field(default=None, min_length=1)


class DeployedServerProperties(Properties):
    name: Annotated[str | None, InPlace] = None
    metadata: Annotated[dict[str, Any] | None, InPlace, Ignored("Heat ignores it too")] = None
    software_config_transport: Annotated[
        Literal["POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL", "ZAQAR_MESSAGE"], InPlace
    ] = Field("POLL_SERVER_CFN", description="How os-collect-config polls.")
    deployment_swift_data: Annotated[
        SwiftData, InPlace, Unsupported("Stoker serves the temporary URL itself")
    ] = SwiftData.model_construct()


class DeployedServer(ResourceType[DeployedServerProperties]):
    """Stands for an existing machine that runs os-collect-config, so that it takes deployments."""

    attributes = {
        "name": Attribute("Its name.", follows=("name",)),
        "os_collect_config": Attribute(
            "The settings for its os-collect-config.",
            "map",
            secret=True,
            follows=("software_config_transport",),
        ),
    }

    async def create(self, step: Step, wanted: DeployedServerProperties) -> Outcome:
        settings = collector_settings(await credential_for(step), wanted.software_config_transport)
        attributes = {"name": wanted.name or step.physical_name(), "os_collect_config": settings}
        return Outcome(id=step.id or step.token.id, attributes=attributes)

    adopt = create

    async def update(
        self, step: Step, before: DeployedServerProperties, wanted: DeployedServerProperties
    ) -> Outcome:
        return await self.create(step, wanted)
