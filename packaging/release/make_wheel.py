"""Packs a release's prefix as a wheel, which pip unpacks into the environment's own prefix.

So `oomtape` is the program itself, with no Python in front of it.

usage: make_wheel.py PREFIX FOLDER
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

METADATA = """\
Metadata-Version: 2.1
Name: oomtape
Version: {version}
Summary: A flight recorder for GPU memory
License: Apache-2.0; see the licenses folder for what it bundles
Classifier: Environment :: GPU :: NVIDIA CUDA
Classifier: Operating System :: POSIX :: Linux
Classifier: Topic :: Software Development :: Debuggers
Description-Content-Type: text/markdown

{readme}"""

# pip knows the first name of the platform since 20.3 and the second since 19.3. The last is for the
# pip of old images.
WHEEL = "Wheel-Version: 1.0\nGenerator: oomtape\nRoot-Is-Purelib: false\n" + "".join(
    f"Tag: {python}-none-{platform}_x86_64\n"
    for python in ("py2", "py3")
    for platform in ("manylinux_2_17", "manylinux2014", "linux")
)


def main() -> None:
    prefix, folder = map(Path, sys.argv[1:])
    version = prefix.name.split("-")[1]
    docs = prefix / "share" / "doc" / "oomtape"
    with tempfile.TemporaryDirectory() as root:
        data = shutil.copytree(prefix, Path(root, f"oomtape-{version}.data", "data"))
        (data / "lib").rename(data / "libexec")  # `pip install --target` would drop lib
        info = Path(root, f"oomtape-{version}.dist-info")
        shutil.copytree(docs / "licenses", info / "licenses")
        shutil.copy(docs / "LICENSE", info / "licenses")
        readme = (docs / "README.md").read_text()
        (info / "METADATA").write_text(METADATA.format(version=version, readme=readme))
        (info / "WHEEL").write_text(WHEEL)
        pack = sys.executable, "-m", "wheel", "pack", "--dest-dir", str(folder), root
        subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
