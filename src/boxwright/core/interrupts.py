"""Stopping on a signal without losing work."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def held_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that work can be saved. A second stops."""
    event = threading.Event()
    # Only the main thread has signals, and a handler set outside Python cannot be put back.
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or before is None:
        yield event
        return

    def hold(*_: object) -> None:
        event.set()
        signal.signal(signal.SIGINT, before)

    signal.signal(signal.SIGINT, hold)
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off one Ctrl-C until the block is done."""
    with held_interrupt() as interrupted:
        yield
    if interrupted.is_set():
        _interrupt()


@contextmanager
def stopping_as_on_ctrl_c() -> Iterator[None]:
    """Let SIGTERM and a closed terminal save and clean up as Ctrl-C does. For a whole program."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        _interrupt()

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [n for n in numbers if signal.getsignal(n) == signal.SIG_DFL]  # not under nohup
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            sys.exit(128 + received[0])


def _interrupt() -> None:
    handler = signal.getsignal(signal.SIGINT)  # a background job has none
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)
