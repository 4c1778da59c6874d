"""Ctrl-C and SIGTERM, for commands that have no event loop."""

import signal
import threading


def stop_event() -> threading.Event:
    """An event that either signal sets. Call it from the main thread."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # A handler may interrupt `stop.wait` while that holds the event's lock, so another thread sets it.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
