"""Making, listing and revoking API keys."""

import hashlib
import re
import secrets
from collections.abc import Collection

from app.services.roles import Role
from app.store import keys
from app.store.database import Database
from app.store.rows import KeyRow
from neuralcb.errors import Invalid
from neuralcb.settings import check_name


def key_hash(key: bytes) -> str:
    # A key is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(key).hexdigest()


def create(database: Database, name: str, roles: Collection[Role], policies: Collection[str] | None = None) -> str:
    """Return the key, which cannot be shown again."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.@-]{0,63}", name, re.ASCII):
        raise Invalid(
            "A key's name has up to 64 letters, digits and . _ @ -, and starts with a letter or digit.",
            code="bad_key_name",
        )
    reach = sorted({check_name(policy) for policy in policies}) if policies else None
    key = f"nlcb_{secrets.token_urlsafe(32)}"
    keys.add(database, name, key_hash(key.encode()), roles=sorted(set(roles)), policies=reach)
    return key


def listed(database: Database) -> list[KeyRow]:
    """Revoked ones too."""
    with database.read() as connection:
        return keys.all_keys(connection)


def revoke(database: Database, name: str) -> None:
    keys.revoke(database, name)
