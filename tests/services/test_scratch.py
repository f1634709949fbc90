import sys
from pathlib import Path

import polars as pl
import pytest

from app.services.scratch import refusing_when_full
from neuralcb.errors import Unavailable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, and /proc as a disk with no room")


def test_a_write_that_polars_fails_on_a_full_disk_is_a_refusal():
    with pytest.raises(Unavailable) as raised, refusing_when_full(Path("/proc")):
        pl.DataFrame({"reward": range(100_000)}).write_parquet("/dev/full")
    assert raised.value.code == "scratch_full"


def test_another_failure_is_not_blamed_on_the_disk(tmp_path):
    with pytest.raises(OSError, match="No space left"), refusing_when_full(tmp_path):
        (tmp_path / "No space left").read_bytes()
