"""What tests need from outside the repository. If it is absent they skip, but in CI they fail."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATASETS = Path(os.environ.get("EIGENSTREAM_DATASETS", ROOT.parent / "shared" / "data"))


def absent(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def dataset(name):
    path = DATASETS / name
    if not path.exists():
        absent(f"{name} is not in {DATASETS}; point EIGENSTREAM_DATASETS at the public data sets")
    return path


def program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    return absent(f"{names[0]} is not on PATH")
