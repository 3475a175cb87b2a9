"""The files in dist/, installed as a user would, at paths with spaces."""

import sys
from pathlib import Path

import pytest
from support.product import ROOT, execute, oomtape


@pytest.fixture(scope="session")
def version():
    return oomtape("--version").stdout.split()[1]


@pytest.fixture(scope="session")
def wheel_file(version):
    (file,) = (ROOT / "dist").glob(f"oomtape-{version}-*.whl")
    return file


@pytest.fixture(scope="session")
def archive(tmp_path_factory, version) -> Path:
    """The unpacked archive's prefix."""
    folder, name = tmp_path_factory.mktemp("archive"), f"oomtape-{version}-linux-x86_64"
    execute("tar", "-xf", ROOT / "dist" / f"{name}.tar.gz", "-C", folder, check=True)
    return (folder / name).rename(folder / "my tools")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory, wheel_file) -> Path:
    """The prefix of a virtual environment with the wheel in it."""
    prefix = tmp_path_factory.mktemp("wheel") / "my environment"
    execute(sys.executable, "-m", "venv", prefix, check=True)
    execute(prefix / "bin" / "python", "-m", "pip", "install", "--no-index", wheel_file, check=True)
    return prefix


@pytest.fixture(params=["archive", "wheel"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def libraries(prefix):
    """The folder of the bundled libraries."""
    return next(prefix.glob("lib*/oomtape"))


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
