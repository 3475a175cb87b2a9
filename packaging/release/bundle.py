"""Makes an installed oomtape self-contained: copies in its libraries, and their licences.

usage: bundle.py TOOLCHAIN PREFIX
"""

import json
import shutil
import struct
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashTable

GLIBC = {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "librt"}
# The shim opens these by their file names.
UNWINDERS = ("libunwind.so.8", "libunwind-x86_64.so.8")
CPP_RUNTIME_VERSIONS = ("GLIBCXX_", "CXXABI_", "GCC_")
HEADER_ONLY = ("cli11", "nlohmann_json")
FROM_DEBIAN = ("libprotozero-dev", "node-d3", "node-d3-*")
GPL = Path("/usr/share/common-licenses/GPL-3")
INDEX = """\
# What this release bundles

Each folder here has one package's licence. The distribution that built a package publishes its
source. The shared libraries are in `lib/oomtape`, or `libexec/oomtape` from the wheel. Their files
and the C++ runtime's symbol versions are renamed, and they can be replaced there.

| package | version | from | licence |
|---|---|---|---|
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str
    origin: str
    texts: tuple[Path, ...]


class Toolchain:
    """A conda environment, which records the package that each of its files came from."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix.resolve()
        records = [json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json")]
        self.records = {record["name"]: record for record in records}
        self.owners = {file: record["name"] for record in records for file in record["files"]}

    def unpacked(self, name: str) -> Path:
        folder = Path(self.records[name]["extracted_package_dir"])
        if not folder.is_dir():
            sys.exit(f"{folder} is gone. Run `scripts/environment --remove release`, then again.")
        return folder

    def library(self, soname: str) -> tuple[str, Path]:
        """Its package, and its copy there: installing writes this machine's paths into some."""
        file = (self.prefix / "lib" / soname).resolve(strict=True).relative_to(self.prefix)
        owner = self.owners[str(file)]
        return owner, self.unpacked(owner) / file

    def package(self, name: str) -> Package:
        record = self.records[name]
        texts = [
            path
            for folder in ("info/licenses", "share/licenses")
            for path in sorted((self.unpacked(name) / folder).rglob("*"))
            if path.is_file()
        ]
        if "GCC-exception" in record["license"] and not texts:
            texts = [self.prefix / "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"]
        if not texts:
            sys.exit(f"conda-forge's {name} has no licence text, so it cannot be bundled.")
        if "GPL-3" in record["license"]:
            texts.append(GPL)  # the LGPL and GCC's exception are only additions to it
        version = f"{record['version']}-{record['build']}"
        return Package(name, version, record["license"], "conda-forge", tuple(texts))


def debian_packages() -> list[Package]:
    form = "--showformat=${db:Status-Status} ${Package} ${Version}\n"
    rows = [row.split() for row in output_of("dpkg-query", "-W", form, *FROM_DEBIAN).splitlines()]
    return [
        Package(
            row[1], row[2], "see its file", "Debian", (Path("/usr/share/doc", row[1], "copyright"),)
        )
        for row in rows
        if row[0] == "installed"
    ]


def private_name(soname: str) -> str:
    """The loader takes any loaded library of the same name, be it the job's or a preloaded one."""
    return soname.replace(".so", "-oomtape.so", 1)


def needs(binary: Path) -> list[str]:
    names = output_of("patchelf", "--print-needed", binary).split()
    return [name for name in names if name.partition(".so")[0] not in GLIBC]


def make_cpp_runtime_private(binary: Path) -> None:
    """Puts its symbols' versions in lower case. Else a preloaded libstdc++ would supply the symbols
    that it has and ours the rest, and the program would run on half of each."""
    with binary.open("r+b") as file:
        elf = ELFFile(file)
        versions = []  # each one's name, its place among the strings, and that of its hash
        for section in elf.iter_sections():
            at = section["sh_offset"]
            if section["sh_type"] == "SHT_GNU_verdef":
                for version, entries in section.iter_versions():
                    entry = next(entries)
                    versions.append((entry.name, entry["vda_name"], at + 8))
                    at += version["vd_next"]
            elif section["sh_type"] == "SHT_GNU_verneed":
                for library, entries in section.iter_versions():
                    entry_at = at + library["vn_aux"]
                    for entry in entries:
                        versions.append((entry.name, entry["vna_name"], entry_at))
                        entry_at += entry["vna_next"]
                    at += library["vn_next"]
        strings = elf.get_section_by_name(".dynstr")["sh_offset"]
        for name, name_at, hash_at in versions:
            if name.startswith(CPP_RUNTIME_VERSIONS):
                file.seek(hash_at)
                file.write(struct.pack("<I", ELFHashTable.elf_hash(name.lower())))
                file.seek(strings + name_at)
                file.write(name.lower().encode())


def relink(binary: Path, search_path: str) -> None:
    # First, since strip can break what patchelf has moved.
    output_of("x86_64-conda-linux-gnu-strip", binary)
    make_cpp_runtime_private(binary)
    for name in needs(binary):
        output_of("patchelf", "--replace-needed", name, private_name(name), binary)
    # An RPATH, unlike a RUNPATH, comes before the user's LD_LIBRARY_PATH.
    output_of("patchelf", "--force-rpath", "--set-rpath", search_path, binary)


def bundle_libraries(toolchain: Toolchain, prefix: Path) -> set[str]:
    """Returns the names of the packages that they came from."""
    program, shim = prefix / "bin" / "oomtape", prefix / "lib" / "liboomtape.so"
    if needs(shim):
        sys.exit(f"The shim must need glibc only, and needs {', '.join(needs(shim))}.")
    # In two steps: only setting it overwrites the toolchain's path.
    output_of("patchelf", "--set-rpath", "", shim)
    output_of("patchelf", "--remove-rpath", shim)

    folder = prefix / "lib" / "oomtape"
    folder.mkdir()
    packages = set()
    waiting = [*needs(program), *UNWINDERS]
    relink(program, "$ORIGIN/../libexec/oomtape:$ORIGIN/../lib/oomtape")  # see make_wheel.py
    while waiting:
        soname = waiting.pop()
        library = folder / private_name(soname)
        if library.exists():
            continue
        package, source = toolchain.library(soname)
        packages.add(package)
        shutil.copyfile(source, library)
        waiting += needs(library)
        relink(library, "$ORIGIN")
        output_of("patchelf", "--set-soname", library.name, library)
    for soname in UNWINDERS:
        # Copies, since a wheel cannot hold a link.
        shutil.copyfile(folder / private_name(soname), folder / soname)
    return packages


def bundle_licences(packages: list[Package], folder: Path) -> None:
    rows = []
    for package in packages:
        (folder / package.name).mkdir(parents=True)
        for text in package.texts:
            shutil.copyfile(text, folder / package.name / text.name)
        rows.append(
            f"| {package.name} | {package.version} | {package.origin} | {package.licence} |\n"
        )
    (folder / "README.md").write_text(INDEX + "".join(rows))


def main() -> None:
    toolchain, prefix = Toolchain(Path(sys.argv[1])), Path(sys.argv[2])
    names = sorted(bundle_libraries(toolchain, prefix).union(HEADER_ONLY))
    packages = [*map(toolchain.package, names), *debian_packages()]
    bundle_licences(packages, prefix / "share" / "doc" / "oomtape" / "licenses")


if __name__ == "__main__":
    main()
