import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.processes import environment

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_its_pages_and_can_migrate(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}"], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
        names = set(wheel.namelist())
    pages = {str(file.relative_to(ROOT)) for file in ROOT.glob("app/web/**/*.*") if file.suffix != ".pyc"}
    assert pages <= names
    assert not any(name.startswith("alembic/") for name in names)  # it would shadow the library

    script = "import app.runtime.entry; print(app.runtime.entry.__file__); app.runtime.entry.main()"
    output = subprocess.check_output(
        [sys.executable, "-c", script, "migrate"], cwd=tmp_path / "installed", env=environment(), text=True
    )
    assert output.startswith(str(tmp_path))
    assert "up to date" in output
