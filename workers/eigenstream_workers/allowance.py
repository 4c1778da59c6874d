"""How much history each stream may keep at present. Old history gives way before new rows are refused."""

from eigenstream_store.capacity import KB, MAX_HISTORY_BYTES, MB, MIN_HISTORY_BYTES, Room

SQUEEZE_ABOVE, RELAX_BELOW = 0.75, 0.6  # shares of Redis's memory in use
MIN_CHECKPOINT_BYTES, MAX_CHECKPOINT_BYTES = 48 * KB, 8 * MB


class Allowance:
    def __init__(self) -> None:
        # Generous until the room has been measured, since what is trimmed does not come back.
        self.history_bytes = MAX_HISTORY_BYTES
        self.incidents = 1_000_000
        self._squeeze = 1.0

    def update(self, room: Room) -> None:
        """Call about once a second."""
        if room.fullness > SQUEEZE_ABOVE:
            self._squeeze = max(self._squeeze / 2, MIN_HISTORY_BYTES / room.history_bytes)
        elif room.fullness < RELAX_BELOW:
            self._squeeze = min(self._squeeze * 1.05, 1.0)
        self.history_bytes = int(room.history_bytes * self._squeeze)
        self.incidents = room.partition_incidents

    @property
    def checkpoint_bytes(self) -> int:
        """The length of log at which a checkpoint is due: until then none of it can be trimmed."""
        return min(max(self.history_bytes // 2, MIN_CHECKPOINT_BYTES), MAX_CHECKPOINT_BYTES)
