"""`no_renames.py ERRNO COMMAND...` runs a command to which Linux refuses what a bucket refuses.

A seccomp filter fails each call that renames, or that sets a mode or a time.
"""

import ctypes
import os
import platform
import struct
import sys

#: rename, chmod and utime, each in all its forms.
CALLS = {
    "x86_64": (82, 264, 316, 90, 91, 268, 452, 132, 235, 261, 280),
    "aarch64": (38, 276, 52, 53, 452, 88),
}
_LOAD_NUMBER, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_FAIL, _ALLOW = 0x50000, 0x7FFF0000
_NO_NEW_PRIVILEGES, _SECCOMP, _FILTER = 38, 22, 2


def refuse(error):
    steps = [(_LOAD_NUMBER, 0, 0, 0)]
    for call in CALLS[platform.machine()]:
        steps += [(_IF_EQUAL, 0, 1, call), (_RETURN, 0, 0, _FAIL | error)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    for words in ((_NO_NEW_PRIVILEGES, 1, 0), (_SECCOMP, _FILTER, ctypes.addressof(program))):
        if prctl(*words, 0, 0):
            raise OSError(ctypes.get_errno(), "cannot install a seccomp filter")


if __name__ == "__main__":
    refuse(int(sys.argv[1]))
    os.execv(sys.argv[2], sys.argv[2:])
