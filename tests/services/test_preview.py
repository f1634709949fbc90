"""A preview shows what an upload would read, and an excerpt is read as its file is."""

import gzip
import io
import json
import random

import polars as pl
import pytest

from app.services.scratch import scratch_folder
from app.services.uploading import preview
from app.services.uploading.request import PreviewOptions, PreviewRequest
from neuralcb.errors import Invalid
from tests.support.direct import DirectPolicy
from tests.support.workbooks import workbook

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

CUT_BYTES = 8 * 2**20  # what the upload page sends of a larger file


@pytest.fixture
def policy(database):
    return DirectPolicy(database)


def look(policy, content, **options):
    with scratch_folder() as folder:
        (folder / "body").write_bytes(content)
        request = PreviewRequest(policy.name, folder / "body", PreviewOptions(**options))
        return preview.preview_file(policy.database, request)


@pytest.mark.parametrize(
    ("content", "header"),
    [
        ("Export;Stand: 25.12.2026;Filiale 3;;\nid;ort;alter;offer;won\n1;N;30;a;1\n", "id ort alter offer won"),
        (
            "Export;Stand: 25.12.2026;Filiale 3\n\nid;ort;alter;offer;won\n1;N;3;a;1\n2;S;4;b;0\n",
            "id ort alter offer won",
        ),
        (",offer,won\n0,a,1\n1,b,0\n", "offer won"),
        (",offer,won\nanna,a,yes\nben,b,no\ncleo,a,no\n", "offer won"),
        ("place,offer,won,\nshop,a,yes,checked\nphone,b,no,\nshop,b,no,\n", "place offer won"),
    ],
)
def test_a_fuller_row_is_the_header_only_if_it_holds_no_values(policy, content, header):
    assert [column.name for column in look(policy, content.encode()).columns] == header.split()


def test_columns_come_with_what_the_policy_remembers(policy):
    policy.upload(b"offer,won,spend,note\na,1,2,x\n", action="offer", reward="won", outcomes=["spend"], ignore=["note"])
    policy.set(columns={"rename": {"angebot": "offer"}})
    columns = look(policy, b"Angebot,Won,spend,note,x,X\na,1,2,x,3,4\n").columns
    assert [(each.name, each.role, each.is_outcome, each.is_left_out) for each in columns] == [
        ("Angebot", "action", False, False),
        ("Won", "reward", False, False),
        ("spend", None, True, False),
        ("note", None, False, True),
        ("x", None, False, False),
    ]


def as_parquet(records):
    pl.DataFrame(records).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "written",
    [
        pytest.param(lambda records: ("A title\n\n" + pl.DataFrame(records).write_csv()).encode(), id="CSV"),
        pytest.param(lambda records: json.dumps(records, indent=1).encode(), id="JSON array"),
        pytest.param(as_parquet, id="Parquet"),
        pytest.param(
            lambda records: workbook([["A title"], [], [*records[0]], *([*r.values()] for r in records)]), id="xlsx"
        ),
    ],
)
def test_an_excerpt_has_the_columns_and_the_line_numbers_of_its_file(policy, written, monkeypatch):
    monkeypatch.setattr(preview, "_LARGEST_CHECKED_WHOLE_BYTES", 0)
    records = [
        {"note": f'two "lines",\nof {row % 3}', "fee": row / 4, "action": "a", "reward": "1"} for row in range(9)
    ]
    records[4]["reward"] = "much"
    seen = look(policy, content := written(records))
    whole, part = (policy.upload(body, dry_run=True, on_error="skip") for body in (content, seen.excerpt.encode()))
    assert part.errors == whole.errors != []
    assert part.columns[1:] == whole.columns[1:]
    assert set(whole.warnings) == {*part.warnings, *seen.warnings}


@pytest.mark.parametrize("is_gzipped", [False, True])
def test_a_file_may_be_cut_within_a_record_and_a_character(policy, is_gzipped):
    note = "".join(random.Random(0).choices("顧客の購入履歴\n", k=1_000))
    content = json.dumps([{"note": note, "action": "a", "reward": 1}] * 3_100, ensure_ascii=False).encode()
    cut = next(size for size in range(CUT_BYTES, len(content)) if content[size] & 0xC0 == 0x80)
    seen = look(policy, gzip.compress(content[:cut], 1)[:-12] if is_gzipped else content[:cut], is_cut=True)
    assert seen.header == ["note", "action", "reward"]
    checked = policy.upload(seen.excerpt.encode(), dry_run=True)
    assert 100 < checked.accepted < 200


def test_the_beginning_of_a_parquet_file_is_not_enough(policy):
    assert look(policy, as_parquet({"x": [1]})[:50], is_cut=True).needs_whole_file


@pytest.mark.parametrize(("content", "code"), [(b"", "empty_file"), (b"\x1f\x8bnot gzip at all", "damaged_file")])
@pytest.mark.parametrize("is_cut", [False, True])
def test_what_an_upload_could_not_read_is_refused_alike(policy, content, code, is_cut):
    with pytest.raises(Invalid) as refusal:
        look(policy, content, is_cut=is_cut)
    assert refusal.value.code == code


def test_a_record_that_is_nested_too_deep_is_left_for_the_dry_run_to_report(policy):
    body = 'action,reward,context\na,1,"{""j"":1}"\na,1,"{""k"":' + "[" * 300 + "]" * 300 + '}"\n'
    assert [column.name for column in look(policy, body.encode()).columns] == ["action", "reward", "j"]
