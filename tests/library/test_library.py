import asyncio
import io
import os
import pickle
import pty
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import torch

import neuralcb
from tests.support.records import PHONE, SHOP, repeated, two_places, with_ids
from tests.support.tables import Table, as_csv, context_of

TABLE = Table(
    {kind: (kind, 0) for kind in ("number", "word", "fee", "joined", "note")}, "noise", ["a", "b"], True, 900, 0
)
FLAT = [record["context"] | {"offer": record["action"], "sale": record["reward"]} for record in two_places(800)]


@pytest.fixture(scope="module")
def model():
    return neuralcb.fit(FLAT, action="offer", reward="sale")


def python(program, **options):
    return subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE, text=True, **options)


def test_a_model_decides_and_tells_how_good_it_is(model):
    assert [each.action for each in model.decide_batch(pl.DataFrame([SHOP, PHONE]))] == ["gift", "discount"]
    assert [each.action for each in model.decide(SHOP, top=2).ranking] == ["gift", "discount"]
    assert model.decide(SHOP, actions=["discount"]).action == "discount"
    assert model.decide_batch([{"context": SHOP, "actions": ["discount"]}])[0].action == "discount"
    assert model.decide_batch([]) == []
    assert model.evaluation.verdict == "better"
    assert repr(model).startswith("<neuralcb.Model: 2 actions, 1 feature, 800 records. The model is better")


def test_frames_files_and_records_give_one_model(model, tmp_path):
    pd.DataFrame(FLAT).to_excel(tmp_path / "log.xlsx", index=False)
    for log in (pd.DataFrame(FLAT).assign(month=pd.Period("2024-01")), pl.DataFrame(FLAT), tmp_path / "log.xlsx"):
        ignore = ["month"] if isinstance(log, pd.DataFrame) else None
        assert neuralcb.fit(log, action="offer", reward="sale", ignore=ignore).decide(SHOP) == model.decide(SHOP)
    assert [path.name for path in tmp_path.iterdir()] == ["log.xlsx"]


def test_a_log_may_be_an_open_file_and_its_columns_numbers():
    model = neuralcb.fit(io.BytesIO(b"action,reward\na,1\n"))
    assert model.decide({}) == neuralcb.fit(pd.DataFrame([["a", 1]]), action=0, reward=1).decide({})


def test_the_library_and_the_service_agree(server):
    body, contexts = as_csv(TABLE.records()), [{"word": "never seen"}, *map(context_of, TABLE.records()[:30])]
    settings, asked = {"seed": 3, "beta": 2, "baseline_action": "old"}, {"top": 2, "timestamp": "2024-01-20"}
    with neuralcb.Client(server.url) as client:
        client.set_settings("library", **settings)
        client.upload("library", body)
        client.wait("library")
        served, downloaded = client.decide_batch("library", contexts, **asked), client.download("library")
        assert downloaded.evaluation == client.model("library", 1).evaluation
    fitted = neuralcb.fit(body, **settings)
    assert downloaded.decide_batch(contexts, **asked) == served
    for here, there in zip(fitted.decide_batch(contexts, **asked), served, strict=True):
        assert (here.action, here.reason, here.warnings) == (there.action, there.reason, there.warnings)
        assert here.lower_bound == pytest.approx(there.lower_bound, abs=1e-4)
    assert fitted.features == downloaded.features

    async def download():
        async with neuralcb.AsyncClient(server.url) as client:
            return await client.download("library", 1)

    assert asyncio.run(download()).version == 1


def test_the_library_refuses_as_the_service_does(server, model):
    def refusal(call, *arguments, **options):
        with pytest.raises(neuralcb.ServiceError) as caught:
            call(*arguments, **options)
        return str(caught.value), caught.value.code, caught.value.errors, caught.value.facts

    conflicting = [{"event_id": "e", "action": "a", "reward": reward} for reward in (0, 1)]
    with neuralcb.Client(server.url) as client:
        for log in (FLAT, [{"action": "a", "reward": "much"}], conflicting, []):
            assert refusal(neuralcb.fit, log) == refusal(client.upload, "refused", log)
        assert refusal(neuralcb.fit, FLAT, beta=-1) == refusal(client.set_settings, "refused", beta=-1)
        client.set_settings("refused")
        assert refusal(model.decide_batch, [SHOP, "shop"]) == refusal(client.decide_batch, "refused", [SHOP, "shop"])
        assert refusal(model.decide, SHOP, timestamp="soon") == refusal(
            client.decide, "refused", SHOP, timestamp="soon"
        )
        with pytest.raises(neuralcb.NeuraLCBError, match="No model is live"):
            client.download("refused")
        assert refusal(client.download, "refused", 7)[1] == "unknown_version"


def test_a_batch_may_take_its_times_from_a_column():
    rows = pl.DataFrame({"joined": "2023-06-01", "sent": ["2024-01-05", "2030-01-01", None]})
    model = neuralcb.fit(as_csv(TABLE.records()))
    alone = [model.decide({"joined": "2023-06-01"}, timestamp=time) for time in rows["sent"]]
    assert [each.warnings for each in model.decide_batch(rows, timestamp="sent")] == [each.warnings for each in alone]
    named = model.decide_batch(rows.head(2).rename({"sent": "timestamp"}))
    assert [each.warnings for each in named] == [each.warnings for each in alone[:2]]
    assert alone[0].warnings != alone[1].warnings
    nested = model.decide_batch([{"context": row} for row in rows.to_dicts()], timestamp="sent")
    assert [each.warnings for each in nested] == [each.warnings for each in alone]
    with pytest.raises(neuralcb.NeuraLCBError, match="'Sent' cannot be read as a time"):
        model.decide_batch(rows, timestamp="Sent")


def test_what_was_left_out_is_warned_of():
    log = [*with_ids(two_places(40)), *with_ids(two_places(40))[:3], *repeated(2, "gift", "much")]
    with pytest.warns(UserWarning, match="left out") as caught:
        model = neuralcb.fit(log, on_error="skip")
    assert (model.records, model.evaluation) == (40, None)
    assert model.warnings == [str(warning.message) for warning in caught]
    assert "2 in all. The first is at line 44" in model.warnings[0]
    assert "3 in all" in model.warnings[1]
    with pytest.raises(neuralcb.ServiceError, match="Every record is bad"):
        neuralcb.fit(log[-2:], on_error="skip")


def test_fitting_leaves_the_callers_torch_as_it_was():
    torch.set_num_threads(2)
    state = torch.get_rng_state()
    try:
        neuralcb.fit(two_places(40))
        assert torch.get_num_threads() == 2
        assert torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(1)


def test_a_saved_model_decides_alike_without_torch(model, tmp_path):
    model.save(path := tmp_path / "offers.safetensors")
    for copy in (neuralcb.Model.load(path), pickle.loads(pickle.dumps(model))):
        assert (copy.decide(SHOP, top=2), copy.evaluation) == (model.decide(SHOP, top=2), model.evaluation)
    program = f"import neuralcb, sys; print(neuralcb.Model.load({str(path)!r}).decide({SHOP}).action, *sys.modules)"
    action, *modules = python(program).stdout.split()
    assert action == "gift"
    assert not {"torch", "scipy", "sqlalchemy", "fastapi", "app"}.intersection(modules)


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda file: file[:-9],
        lambda file: file[:-9] + bytes([file[-9] ^ 1]) + file[-8:],
        lambda file: file.replace(b"odds_heads", b"odds_head?", 1),
        lambda file: file.replace(b'"F32"', b'"I32"', 1),
    ],
)
def test_a_damaged_file_is_refused(model, tmp_path, damage):
    model.save(path := tmp_path / "offers.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(neuralcb.NeuraLCBError, match="damaged"):
        neuralcb.Model.load(path)


def test_a_terminal_sees_the_progress():
    screen, terminal = pty.openpty()
    program = "import neuralcb; neuralcb.fit([{'action': 'a', 'reward': 1}])"
    python(program, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    assert b"Training" in os.read(screen, 2**16)
    os.close(terminal)
    os.close(screen)


def test_the_example_runs(tmp_path):
    example = Path(__file__).parents[2] / "examples/offers.py"
    run = subprocess.run([sys.executable, example], cwd=tmp_path, check=True, capture_output=True, text=True)
    assert not run.stderr
    assert "is better" in run.stdout
    assert "Away for 10 days: nothing" in run.stdout
    assert "Away for 100 days: discount" in run.stdout


def test_a_versus_that_was_never_logged_is_refused(model):
    for ask in (lambda: model.decide(SHOP, versus="visit"), lambda: model.decide_batch([SHOP], versus="visit")):
        with pytest.raises(neuralcb.ServiceError) as refused:
            ask()
        assert refused.value.code == "unknown_versus"
