"""The Dockerfile, as far as it can be tried without an engine."""

import json
import shutil
import subprocess
import sys
import tomllib
from zipfile import ZipFile

from tests.support.containers import instructions
from tests.support.needs import ROOT


def test_the_build_context_makes_a_whole_wheel(tmp_path):
    everything, *exceptions = (ROOT / "deploy/Dockerfile.dockerignore").read_text().split()
    assert everything == "*"
    for path in (path for each in exceptions if each.startswith("!") for path in ROOT.glob(each[1:])):
        (shutil.copytree if path.is_dir() else shutil.copy)(path, tmp_path / path.relative_to(ROOT))
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path, check=True)

    [wheel] = tmp_path.glob("dist/*.whl")
    with ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert {"eigenstream_store/lua/commit.lua", "eigenstream_client/__init__.py"} <= names


def test_torch_is_the_cpu_build_of_a_version_that_the_project_takes():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [torch] = (each for each in project["dependencies"] if each.startswith("torch"))
    assert any(line.endswith(f'/whl/cpu "{torch}"') for line in instructions("RUN"))
    assert json.loads(*instructions("ENTRYPOINT")) == list(project["scripts"])


def test_the_user_is_a_number_other_than_root():
    """Kubernetes cannot check `runAsNonRoot` against a name."""
    assert int(*instructions("USER")) > 0
