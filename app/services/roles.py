"""What a key may do. `app.api.access` maps routes to roles."""

from enum import StrEnum


class Role(StrEnum):
    decide = "decide"
    write = "write"
    read = "read"
    admin = "admin"
