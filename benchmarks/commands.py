"""The quick commands from a cold start, beside `import pandas`.

python -m benchmarks.commands [HOME]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.country import leave_live_settings
from tests.support.airflow import APCP

COMMANDS = {
    "import pandas": [sys.executable, "-c", "import pandas"],
    "apcp --help": [APCP, "--help"],
    "apcp grade": [APCP, "grade", "80", "--standard", "cn-2026"],
    "apcp status": [APCP, "status"],
}


def main():
    leave_live_settings()
    with tempfile.TemporaryDirectory() as empty:
        os.environ["APCP_HOME"] = sys.argv[1] if sys.argv[1:] else empty
        if not sys.argv[1:]:
            subprocess.run([APCP, "init", "--timezone", "UTC", "--standard", "eu"], capture_output=True, check=True)
        for name, command in COMMANDS.items():
            print(f"{name:14} {statistics.median(seconds(command) for _ in range(5)):.2f} s")


def seconds(command):
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.stdout or not done.returncode, done.stderr  # `status` exits with 1 when it reports trouble
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
