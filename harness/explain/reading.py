"""From a file as people really have it to chunks of UTF-8."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import itertools
import json
import re
import zlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, BinaryIO

CHUNK = 1 << 20
_SAMPLE = 1 << 16

#: What a log begins with if it was emptied while its writer had it open.
_HOLE = bytes(4)
_GZIP = b"\x1f\x8b"
_BINARY_FORMATS = (b"\x89PNG", b"\xff\xd8\xff", b"%PDF-", b"PK\x03\x04", b"\x7fELF", b"\xfd7zXZ")
#: Controls that no console program has a use for. Text has next to none, and noise over 7%.
_ODD = bytes([1, 2, *range(14, 27), *range(28, 32)])


class NotALog(ValueError):
    """The input holds no text. The message completes "<name> ..."."""


def chunks(stream: BinaryIO) -> Iterator[bytes]:
    """The stream's text, a bounded piece at a time."""
    magic = stream.read(len(_GZIP))
    plain = itertools.chain([magic], iter(lambda: stream.read(CHUNK), b""))
    head, rest = _peek(_unzipped(stream) if magic == _GZIP else plain)
    if head.startswith(_BINARY_FORMATS):
        raise NotALog("is binary, not a text log")
    if head.startswith(_HOLE):
        head, rest = _peek(map(_without_nuls, rest))
        if not head:
            raise NotALog("is binary, not a text log")
    decode = codecs.getincrementaldecoder(json.detect_encoding(head))("replace").decode
    # NULs are left of UTF-16 that PowerShell appended to other text.
    sample, rest = _peek(map(_without_nuls, map(str.encode, map(decode, rest))))
    if _is_noise(sample if b"\n" in sample else _without_nuls(head)):
        raise NotALog("is binary, not a text log")
    if not sample.strip() and len(sample) < _SAMPLE:
        raise NotALog("is empty")
    yield from rest


def _without_nuls(piece: bytes) -> bytes:
    return piece.replace(b"\0", b"")


def _peek(pieces: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """A sample from the start, and all of the pieces again."""
    head = b""
    for piece in pieces:
        head += piece
        if len(head) >= _SAMPLE:
            break
    # The inner iterator lets go of the first piece once it has been read.
    return head[:_SAMPLE], itertools.chain(iter([head]), pieces)


def _unzipped(stream: BinaryIO) -> Iterator[bytes]:
    """A file that was cut short, or is still being written, is read as far as it goes."""
    magic = io.BytesIO(_GZIP)
    whole: Any = SimpleNamespace(read=lambda size: magic.read(size) or stream.read(size))
    try:
        with gzip.GzipFile(fileobj=whole) as file, contextlib.suppress(EOFError):
            yield from iter(lambda: file.read1(CHUNK), b"")
    except (gzip.BadGzipFile, zlib.error) as error:
        raise NotALog(f"is binary, or a damaged gzip file ({error})") from None


def _is_noise(sample: bytes) -> bool:
    odd = len(sample) - len(sample.translate(None, _ODD))
    letters = len(sample.decode(errors="replace"))
    return odd > 0.05 * letters and not re.search(rb"Traceback|Error\b|ERROR", sample)
