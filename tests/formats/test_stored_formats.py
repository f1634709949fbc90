import gzip
import json

import pytest

from app.store.database import Database
from neuralcb import Model
from tests.formats.make_fixture import FIXTURES
from tests.support.direct import DirectPolicy
from tests.support.processes import Server, ok, refusal


def holds(now, then):
    """Whether an answer says all that it once said. It may have gained fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then, rel=1e-3, abs=1e-3) if isinstance(then, float) else then)


@pytest.mark.parametrize("fixture", sorted(FIXTURES.iterdir()), ids=lambda folder: folder.name)
def test_a_released_database_opens_whole_decides_alike_and_trains_on(fixture, tmp_path):
    (tmp_path / "test.db").write_bytes(gzip.decompress((fixture / "neuralcb.db.gz").read_bytes()))
    expected = json.loads(gzip.decompress((fixture / "expected.json.gz").read_bytes()))
    # Without a worker, which would train on the tracked record whose run is owed.
    with Server(tmp_path, "--no-worker") as server:
        refusal(server.http.get("/policies"), 401)
        server.http.headers["Authorization"] = f"Bearer {expected['key']}"
        for name, then in expected["policies"].items():
            policy = server.policy(name)
            assert policy.export() == then["records"]
            assert holds(policy.get("/models"), then["models"])
            for question, answer in then["decisions"]:
                now = ok(policy.post("/decide", json=question))
                assert holds(now, answer | {"warnings": now["warnings"]}), question  # their wording may change
                assert len(now["warnings"]) == len(answer["warnings"])

    offers, paper = (DirectPolicy(Database(server.database_url), name) for name in ("offers", "paper"))
    with_ids = [record for record in expected["policies"]["offers"]["records"] if "event_id" in record]
    assert offers.upload(with_ids).duplicates == 801
    status = offers.learn([{"context": {}, "action": "off0", "reward": 0}])
    assert (status.trained_records, status.live_version, status.pinned) == (842, 1, True)
    assert paper.learn(b"size,offer,paid\n1,a,1\n").trained_records == 121


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/notes.safetensors")), ids=lambda path: path.parent.name)
def test_a_saved_model_loads_and_decides_alike(path):
    then = json.loads(gzip.decompress(path.with_name("expected.json.gz").read_bytes()))["policies"]["notes"]
    model = Model.load(path)
    assert {feature.type for feature in model.features} == {"number", "date", "text"}
    for question, answer in then["decisions"]:
        assert holds(model.decide(**question).model_dump(), answer)
