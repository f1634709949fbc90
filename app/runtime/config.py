"""How this process is set up, from `NEURALCB_*` variables."""

import re
from typing import Annotated, Literal

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

# A path may come with the prefix or without, so the prefix must not begin like a route.
ROUTE_BEGINNINGS = {"decide", "healthz", "logs", "metrics", "policies", "readyz", "rewards"}
ROUTE_BEGINNINGS |= {"docs", "openapi.json", "static-offline-docs", "ui"}


class Config(BaseSettings):
    # Compose files and manifests pass a variable that was never set as an empty one.
    model_config = SettingsConfigDict(env_prefix="NEURALCB_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str = Field("sqlite:///neuralcb.db", repr=False)
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    processes: int = Field(1, ge=1)
    path_prefix: str | None = None
    # Longer than clients and balancers keep idle connections, so that they close first.
    keep_alive_seconds: int = Field(75, ge=1)
    api_key: SecretStr | None = None
    allow_no_key: bool = False
    allowed_hosts: Annotated[list[str], NoDecode] = []
    max_uploads: int = Field(4, ge=1)  # at once, in each API process
    lease_seconds: float = Field(20, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: object) -> object:
        return [host.strip().lower() for host in hosts.split(",")] if isinstance(hosts, str) else hosts

    @field_validator("path_prefix")
    @classmethod
    def _check_prefix(cls, prefix: str | None) -> str | None:
        if not (prefix := (prefix or "").strip("/")):
            return None
        parts = prefix.split("/")
        if not all(re.fullmatch(r"[\w~-][\w.~-]*", part, re.ASCII) for part in parts):
            raise ValueError("give a path of letters, digits and ._~-, such as /neuralcb")
        if parts[0] in ROUTE_BEGINNINGS:
            raise ValueError(f"the service has a route /{parts[0]} itself; choose another prefix")
        return f"/{prefix}"
