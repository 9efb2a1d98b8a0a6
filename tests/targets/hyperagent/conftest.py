import importlib
import shutil
import sys

import pytest

from support import ROOT


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(ROOT / "targets/hyperagent", tmp_path / "mine")


@pytest.fixture
def load(copy, monkeypatch):
    """Yield the function that loads a domain of the copy, in this process."""
    monkeypatch.syspath_prepend(copy)
    yield importlib.import_module("domain").load
    for path in copy.glob("*.py"):
        sys.modules.pop(path.stem, None)
