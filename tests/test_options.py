import inspect

import pytest

from app.cli.logs import upload as upload_command
from neuralcb import Client
from neuralcb.options import UploadOptions, options_among


@pytest.mark.parametrize("upload", [Client("http://localhost").upload, upload_command], ids=["client", "command"])
def test_every_option_is_a_keyword(upload):
    assert set(UploadOptions.model_fields) <= set(inspect.signature(upload).parameters)


def test_options_are_hashed_as_in_stored_uploads():
    names = ("action", "reward", "cost", "propensity", "event_id", "timestamp", "actions", "replaces")
    flags = dict.fromkeys(("new_columns", "dry_run", "repeat"), True)
    options = UploadOptions(**dict.fromkeys(names, "x"), **flags, ignore=["a,b"], decimal="comma", on_error="skip")
    assert options.model_dump_json(exclude_defaults=True) == (
        '{"action":"x","reward":"x","cost":"x","propensity":"x","event_id":"x","timestamp":"x","actions":"x",'
        '"ignore":["a,b"],"decimal":"comma","new_columns":true,"on_error":"skip","dry_run":true,"replaces":"x",'
        '"repeat":true}'
    )


def test_renames_may_be_a_mapping():
    assert options_among({"rename": {"cart": "basket", "area": None}}) == {"rename": ["cart:basket", "area:"]}


@pytest.mark.parametrize(("ignore", "sent"), [("a,b", ["a,b"]), (iter([1, "b, c"]), ["1", "b, c"]), ([], [""])])
def test_ignore_is_text_or_any_iterable(ignore, sent):
    assert options_among({"ignore": ignore, "action": None, "policy": "mail"}) == {"ignore": sent}
