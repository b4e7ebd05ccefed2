"""What every event has."""

from __future__ import annotations

import msgspec


class Event(msgspec.Struct, tag_field="event", kw_only=True, omit_defaults=True):
    #: Seconds since the run began. It rises strictly up to `End`.
    t: float = 0.0
