"""Environment profiles: the software that a job runs in."""

from typing import Self

from pydantic import Field, model_validator

from gpudeck.model.base import Name, UserText, Written
from gpudeck.model.variables import Assignment, Variables


class Activation(Written):
    setup: UserText | None = None
    venv: UserText | None = None
    conda: UserText | None = None
    cuda: UserText | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.venv and self.conda:
            raise ValueError("give venv or conda, not both")
        return self


class EnvironmentSettings(Activation):
    variables: Variables = Field(default_factory=dict)


class Environment(EnvironmentSettings):
    host: dict[Name, EnvironmentSettings] = Field(default_factory=dict)

    def activation_on(self, host: str) -> Activation:
        keys = set(Activation.model_fields)
        values = self.model_dump(include=keys)
        if own := self.host.get(host):
            if own.venv or own.conda:
                values.update(venv=None, conda=None)
            values.update(own.model_dump(include=keys, exclude_none=True))
        return Activation(**values)

    def assignments_on(self, host: str) -> list[Assignment]:
        own = self.host.get(host, EnvironmentSettings())
        return [Assignment(*pair) for pair in (*self.variables.items(), *own.variables.items())]
