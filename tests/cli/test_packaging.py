import subprocess
import sys
import sysconfig

import pytest

from tests.support.needs import ROOT, program
from tests.support.pump import healthy
from tests.support.service import Service


def built_wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT], check=True
    )
    return next(folder.glob("*.whl"))


def git_url(_):
    program("git")
    return f"git+file://{ROOT}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_copy_runs_outside_the_checkout(tmp_path, source):
    """The new environment borrows this one's libraries, but not its link to the checkout."""
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    next(tmp_path.glob("venv/lib/*/site-packages")).joinpath("borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    install = [
        python,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
    ]
    subprocess.run([*install, source(tmp_path)], check=True)

    where = subprocess.check_output(
        [python, "-c", "import eigenstream_store as s; print(s.__file__)"], cwd=tmp_path, text=True
    )
    assert where.startswith(str(tmp_path))
    with Service(tmp_path, program=[tmp_path / "venv/bin/eigenstream"]) as service:
        assert service.api.feed("a", healthy(200))["state"] == "normal"
        assert {service.api.get(page).status_code for page in ("/", "/docs")} == {200}
