import subprocess
import sys


def test_an_api_process_does_not_import_torch():
    modules = "app.runtime.launch, app.runtime.application, app.services.uploading.upload"
    script = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
