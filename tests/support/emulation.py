"""A pytest plugin for runs under qemu-user on x86-64: skips what the emulator cannot show."""

import ctypes
import errno
import struct

import pytest

# Parts of tests' names, by the reason.
BEYOND_QEMU = {
    "AArch64 has no such fault": ["memory[wild", "memory[divide"],
    "it starts or loads the host's own programs": [
        "dispositions_outlast_exec",
        "never_uses_a_gpu",
        "every_form_of_exec",
        "vfork",
        "another_preloaded_library",
        "read_only_or_full_directory",
        "directory_that_fills_up",
    ],
    "it would see qemu's own threads, memory or core": [
        "last_own_thread",
        "short_lived_threads",
        "core_shows_the_original_fault",
    ],
    "qemu's own system calls would take the signal": [
        "cutting_the_tape",
        "tape_cut",
        "limit_file_size=0]",
    ],
    "qemu cannot end itself as pid 1": ["a_containers_first_process"],
    "qemu can deadlock on a lock of its own in such a child": ["children_forked_amid"],
    "libunwind gives the outermost frame of a fiber twice on AArch64": ["unwinder[3-fiber"],
    "qemu does not reuse addresses": ["at_an_unloaded_ones_addresses"],
}


def pytest_configure():
    """qemu takes a fault that a program queues for itself for a crash of its own. Where that call
    is refused, the shim sends a plain signal instead."""
    load_number, jump_if_equal, answer = 0x20, 0x15, 0x06
    rt_tgsigqueueinfo, refuse, allow = 297, 0x0005_0000 | errno.ENOSYS, 0x7FFF_0000
    program = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, rt_tgsigqueueinfo),
        (answer, 0, 0, refuse),
        (answer, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in program))
    set_seccomp, with_filter = 22, 2
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    assert ctypes.CDLL(None).prctl(set_seccomp, ctypes.c_ulong(with_filter), header) == 0


def pytest_collection_modifyitems(items):
    for item in items:
        for reason, parts in BEYOND_QEMU.items():
            if any(part in item.name for part in parts):
                item.add_marker(pytest.mark.skip(reason=reason))
