"""Finds the device in sysfs, and moves data in every kind of child."""
import ctypes
import multiprocessing
import os
import subprocess
import sys


def copy(library: str) -> str:
    source = ctypes.create_string_buffer(b"moved")
    target = ctypes.create_string_buffer(b"stuck")
    ctypes.CDLL(library).loopback_copy(source, target, ctypes.c_size_t(5))
    return " ".join(os.listdir("/sys/class/infiniband") + [target.value.decode()])


def main(library: str, *child: str) -> None:
    results = {copy(library)}
    if not child:
        for method in multiprocessing.get_all_start_methods():
            with multiprocessing.get_context(method).Pool(2) as pool:
                results.update(pool.map(copy, [library] * 4))
        command = [sys.executable, __file__, library, "child"]
        results.add(subprocess.check_output(command, env={"LANG": "C"}, text=True).strip())
    print(*results)


if __name__ == "__main__":
    main(*sys.argv[1:])
