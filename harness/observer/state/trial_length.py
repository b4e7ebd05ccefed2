"""How long the first restart trial lasts. The others follow it for as many steps and updates."""

from __future__ import annotations

#: It goes on past its first save, or else for so many seconds.
_SECONDS = 4.0
#: Its weights must have had so many new values since then, and since the last value is put back.
_NEW_VALUES = 2
#: It waits so many seconds for each new value, and so many for all of them.
_PATIENCE, _MOST_SECONDS = 10.0, 20.0


class Length:
    def __init__(self, now: float, puts_back_later: bool, stalls: bool = False) -> None:
        """With `stalls`, its weights are known to stand still."""
        self._began = self._changed = now
        self._is_waiting, self._is_past_a_save = puts_back_later, False
        self._stalls = stalls
        #: How many values its weights have had, and how many they must have had.
        self._values, self._needed = 1, 1 + _NEW_VALUES

    def has_put_back_all(self) -> None:
        if self._is_waiting:
            # The update that has just ended may not be among the values yet.
            self._is_waiting, self._needed = False, self._values + 1 + _NEW_VALUES

    def has_saved(self) -> None:
        if not self._is_past_a_save:
            self._is_past_a_save = True
            self._needed = max(self._needed, self._values + _NEW_VALUES)

    def is_enough(self, now: float, values: int) -> bool:
        if values > self._values:
            self._values, self._changed = values, now
        if not self._stalls and (self._is_waiting or values < self._needed):
            return now > min(self._changed + _PATIENCE, self._began + _MOST_SECONDS)
        return self._is_past_a_save or now > self._began + _SECONDS
