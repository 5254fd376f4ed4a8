"""apcp as users install it: in a clean environment, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.airflow import Airflow

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
FOR_PIP = dict(os.environ)  # as it is before the tests hide the network


def pip(venv, *arguments):
    command = [venv / "bin/pip", *arguments, "--quiet"]
    subprocess.run(command, env=FOR_PIP | {"PIP_CONSTRAINT": str(ROOT / "constraints.txt")}, check=True)


def image_step(venv, context, number):
    """One of the Dockerfile's RUN lines that call pip."""
    steps = re.findall(r"^RUN (.*pip .*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)
    path = f"{venv}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = steps[number].replace("/opt/apcp", str(venv))
    subprocess.run(command, shell=True, cwd=context, env=FOR_PIP | {"PATH": path}, check=True)


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """What .dockerignore lets into an image."""
    folder = tmp_path_factory.mktemp("context")
    names = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    subprocess.run(["cp", "-RP", *names, folder], cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def venv(tmp_path_factory, context):
    """Empty but for the image's CPU-only torch. If pip does not find that by itself, set TORCH_INDEX."""
    folder = tmp_path_factory.mktemp("venv")
    image_step(folder, context, 0)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_up_work_once_installed(venv, context, tmp_path, source):
    pip(venv, "uninstall", "--yes", "apcp")
    if source == "wheel":
        pip(venv, "wheel", "--no-deps", "--wheel-dir", tmp_path, context)
        pip(venv, "install", *tmp_path.glob("*.whl"))
    else:
        pip(venv, "install", f"git+{ROOT.as_uri()}")

    subprocess.run([venv / "bin/apcp", "demo"], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("apcp-demo/reports/**/*.html"))
    assert list(tmp_path.glob("apcp-demo/mail/**/*.eml"))
    airflow = Airflow(tmp_path / "apcp-demo", apcp=venv / "bin/apcp")
    with airflow.up():
        assert airflow.finished("apcp_hourly")["state"] == "success", airflow.task_errors()
        dags = airflow.api("dags")["dags"]
        assert [Path(dag["fileloc"]).is_relative_to(venv) for dag in dags] == [True] * 3
        assert airflow.api("plugins/importErrors")["import_errors"] == []
        assert "Simulated City" in airflow.page("apcp/")


def test_the_images_steps_give_celery_postgres_and_a_torch_without_cuda(venv, context, tmp_path, refusing_port):
    pip(venv, "uninstall", "--yes", "apcp")
    image_step(venv, context, 1)
    script = "import airflow.providers.celery.executors.celery_executor, redis, torch; print(torch.version.cuda)"
    # Importing Airflow loads both of its drivers for this database, and connects to nothing.
    database = f"postgresql+psycopg2://127.0.0.1:{refusing_port}/airflow"
    variables = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database}
    output = subprocess.check_output([venv / "bin/python", "-c", script], env=os.environ | variables)
    assert output.splitlines()[-1] == b"None"
