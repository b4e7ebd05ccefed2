"""A path's shape is what it has in common with the same file of every other save.

The observer imports this, so it uses the standard library alone.
"""

from __future__ import annotations

import re

#: What a restart trial has shown of the files of one shape. A restart reads them; it does, and no
#: save was seen to write them; it does not, though it reads others of the same save; it reads none.
READ, MISSED, BESIDE, UNREAD = "read", "missed", "beside", "unread"

#: A temporary name, a random id, or a number.
VARYING = re.compile(
    r"(?<=[\\/.]tmp)(?:[a-z0-9_]{8}|[A-Za-z0-9]{6})(?![A-Za-z0-9])"
    r"|(?<![A-Za-z0-9])(?=[a-f]*[0-9])[0-9a-f]{5,}(?![A-Za-z0-9])"
    r"|(?:(?<=[-_=])-)?[0-9]+"
)


def shape(path: str) -> str:
    return VARYING.sub("#", path)
