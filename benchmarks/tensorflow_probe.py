"""What the TensorFlow probe adds to a tensor, with its op and its shape."""

import sys
import tempfile

from support.product import BUILD, execute, record
from support.tensorflow_jobs import TensorFlow
from tables import header, row

REPEATS = 3


def tensor_nanoseconds(tensorflow: TensorFlow, directory: str) -> tuple[int, int]:
    """To make and destroy one, without the shim and with it."""
    job = BUILD / "tests" / "allocator_job", tensorflow.library, tensorflow.version
    command = *job, "tensors", 500_000, 512
    options = {"env": tensorflow.library_path, "check": True}
    plain = min(int(execute(*command, **options).stdout) for _ in range(REPEATS))
    recorded = min(int(record(directory, *command, **options).stdout) for _ in range(REPEATS))
    return plain, recorded


def main() -> None:
    header("TensorFlow", "a tensor, plain", "recorded")
    for environment in sys.argv[1:] or ["tensorflow", "tensorflow-1.15"]:
        tensorflow = TensorFlow(environment)
        with tempfile.TemporaryDirectory() as directory:
            times = tensor_nanoseconds(tensorflow, directory)
        row(tensorflow.version, *(f"{time} ns" for time in times))


if __name__ == "__main__":
    main()
