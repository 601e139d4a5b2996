"""Stopping on Ctrl-C and SIGTERM: promptly, and never in the middle of a C library's callback."""

import _signal  # signal's own wrappers convert to enums, which adds 3% to decoding a clip
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import NoReturn

INTERRUPTED = "Interrupted. Finished work is kept: run the same command again to go on."
GRACE_S = 3.0
"""How long a command may take to clean up. Whatever it stores also survives an abrupt end."""

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_Handler = Callable[[int, FrameType | None], object] | int


def _set_handlers(handlers: Mapping[int, _Handler]) -> dict[int, _Handler]:
    """Install handlers, and return the earlier ones. Only the main thread runs any."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {number: _signal.signal(number, handler) for number, handler in handlers.items()}


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until a short block has ended."""
    received: list[int] = []
    in_python = [number for number in _STOP_SIGNALS if callable(_signal.getsignal(number))]
    before = _set_handlers(dict.fromkeys(in_python, lambda number, _: received.append(number)))
    try:
        yield
    finally:
        _set_handlers(before)
        if received:
            signal.raise_signal(received[0])


class _Stop:
    """A signal handler that raises KeyboardInterrupt, and ends the process if that is not enough.

    Finalisers, callbacks and imports can swallow the exception, and threads can outlast it.
    """

    def __init__(self) -> None:
        self.status: int | None = None
        self.is_announced = False
        self.deadline = threading.Timer(GRACE_S, self._now)
        self.deadline.daemon = True
        self.undo = ExitStack()

    def __call__(self, number: int, _: FrameType | None) -> None:
        if self.status is not None:
            return  # launchers pass the terminal's signal on, so it often arrives twice
        self.status = 128 + number
        self.deadline.start()
        self._silence_libraries()
        raise KeyboardInterrupt

    def _silence_libraries(self) -> None:
        """What they report while being torn down is only an effect of the signal."""
        self.undo.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        self.undo.callback(setattr, threading, "excepthook", threading.excepthook)
        self.undo.callback(logging.disable, logging.root.manager.disable)
        self.undo.enter_context(warnings.catch_warnings(action="ignore"))
        sys.unraisablehook = self._on_swallowed
        threading.excepthook = lambda _: None
        logging.disable()

    def _on_swallowed(self, event: "sys.UnraisableHookArgs") -> None:
        if event.exc_type is KeyboardInterrupt:
            self._now()

    def _now(self) -> NoReturn:
        if not self.is_announced:
            with suppress(OSError):  # not through sys.stderr, whose lock may be held
                os.write(2, f"\n{INTERRUPTED}\n".encode())
        os._exit(self.status or 1)


@contextmanager
def stopping_on_signals(owns_process: bool) -> Iterator[None]:
    """End a command with status 130 on Ctrl-C, and 143 on SIGTERM, whatever it raises by then.

    With `owns_process`, the deadline also covers the interpreter's wait for threads at exit.
    """
    stop = _Stop()
    # A shell starts background jobs with Ctrl-C ignored.
    wanted = [n for n in _STOP_SIGNALS if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = _set_handlers(dict.fromkeys(wanted, stop))
    try:
        yield
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code == 130:  # cli, on KeyboardInterrupt
            stop.status = stop.status or 130
        if stop.status is None:
            raise
    finally:
        _set_handlers(before)
    if stop.status is not None:
        if not owns_process:
            stop.deadline.cancel()
            stop.undo.close()
        print(INTERRUPTED, file=sys.stderr, flush=True)
        stop.is_announced = True
        sys.exit(stop.status)
