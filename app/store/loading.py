"""Stored versions back into models."""

from app.store import versions
from app.store.database import Database
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.model_file import load_model


def load_version(database: Database, policy_id: int, version: int) -> Scorer:
    with database.read() as connection:
        content = versions.content(connection, policy_id, version)
    try:
        return load_model(content)
    except Exception as error:  # whatever is wrong with the file, the last good model must go on serving
        raise versions.DamagedModel(version) from error
