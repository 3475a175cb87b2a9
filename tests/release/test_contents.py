"""What is in the archive and the wheel."""

import json
import re
from pathlib import Path

from support.environments import python_of
from support.product import ROOT, execute


def files_in(prefix):
    return [path for path in prefix.rglob("*") if path.is_file()]


def test_auditwheel_agrees_that_the_wheel_is_for_manylinux2014(wheel_file):
    assert "manylinux2014_x86_64" in wheel_file.name
    result = execute(python_of("release"), "-m", "auditwheel", "show", wheel_file)
    assert 'platform tag: "manylinux_2_17_x86_64"' in " ".join(result.stdout.split()), result


def test_the_wheel_installs_the_archives_files(archive, wheel):
    for file in files_in(archive):
        installed = wheel / re.sub("^lib/", "libexec/", str(file.relative_to(archive)))
        assert installed.read_bytes() == file.read_bytes()


def test_no_file_holds_a_path_of_the_machine_that_built_it(archive):
    toolchain = Path(python_of("release")).parents[1]
    paths = bytes(ROOT) + b"/", bytes(toolchain)
    assert not [
        file for file in files_in(archive) if any(map(file.read_bytes().__contains__, paths))
    ]


def test_the_shim_needs_only_glibc_and_changes_no_search_path(archive):
    section = execute("readelf", "--dynamic", archive / "lib" / "liboomtape.so").stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(\w+)", section))
    assert "libc" in needed
    assert needed <= {"libc", "libdl", "libm", "libpthread", "librt", "ld"}
    assert "PATH)" not in section


def test_every_bundled_library_has_its_packages_licence(archive):
    records = (Path(python_of("release")).parents[1] / "conda-meta").glob("*.json")
    owners = {}
    for record in (json.loads(path.read_text()) for path in records):
        for file in record["files"]:
            owners[file] = record["name"]
    libraries = (archive / "lib" / "oomtape").iterdir()
    packages = {owners["lib/" + library.name.replace("-oomtape", "")] for library in libraries}
    assert {"libunwind", "elfutils", "libstdcxx"} < packages
    licences = archive / "share" / "doc" / "oomtape" / "licenses"
    for package in packages | {"cli11", "nlohmann_json", "libprotozero-dev", "node-d3"}:
        assert sum(text.stat().st_size for text in (licences / package).iterdir()) > 500
        assert f"| {package} |" in (licences / "README.md").read_text()
