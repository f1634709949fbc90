"""The store and the worker called in the test's own process, where each step can be taken alone."""

import json
import threading

import sqlalchemy as sa

from app.services.models import ModelService
from app.services.scratch import scratch_folder
from app.services.serving.live import LiveState
from app.services.status import policy_status
from app.services.uploading.request import UploadRequest
from app.services.uploading.upload import store_upload
from app.store import export, policies
from neuralcb.options import UploadOptions
from workers.main import train_next


class DirectPolicy:
    def __init__(self, database, name="offers"):
        self.database, self.name = database, name

    def upload(self, log, idempotency_key=None, file_name=None, **options):
        with scratch_folder() as folder:
            (folder / "body").write_bytes(log if isinstance(log, bytes) else json.dumps(log).encode())
            request = UploadRequest(self.name, folder / "body", UploadOptions(**options), idempotency_key, file_name)
            return store_upload(self.database, request)

    def set(self, **changes):
        policies.edit_settings(self.database, self.name, lambda old: old.patched(changes), create=True)
        return self

    def train(self):
        """Do every run that is owed, and return the status."""
        while train_next(self.database, 30, threading.Event()):
            pass
        return self.status()

    def learn(self, log, **options):
        self.upload(log, **options)
        status = self.train()
        assert status.training.error is None
        return status

    def row(self):
        with self.database.read() as connection:
            return policies.get(connection, self.name)

    def change(self, **values):
        with self.database.write() as connection:
            policies.change(connection, self.row().id, **values)

    def status(self):
        with self.database.read() as connection:
            return policy_status(connection, policies.get(connection, self.name))

    def models(self):
        """By version."""
        return {model.version: model for model in ModelService(self.database).page(self.name, limit=1000).items}

    def served(self):
        return LiveState(self.database).fresh(self.name)

    def best_action(self, context):
        model = self.served().scorer
        return model.actions[model.score(model.encoder.encode([context])).lower.argmax()]

    def export(self):
        return [json.loads(line) for line in b"".join(export.export(self.database, self.name)).splitlines()]

    def event_ids(self):
        return [record.get("event_id") for record in self.export()]


def count_rows(database, table):
    with database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def execute(database, statement):
    with database.write() as connection:
        connection.execute(statement)
