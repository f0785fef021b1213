"""Ctrl-C, or a scheduler's SIGTERM: stop Spark's jobs, clear up, and say so in one line."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from pyspark.sql import SparkSession

from lp_spark.engine.session import context_of

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_CANCEL = 5


class Interruption:
    """Within its `with` block, a signal raises KeyboardInterrupt, and is noted in `signal`."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._spark: SparkSession | None = None
        self._earlier: dict[signal.Signals, signal._HANDLER] = {}

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self._earlier = {each: signal.signal(each, self._stop) for each in _SIGNALS}

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)
        if self.signal:
            logging.disable(logging.NOTSET)

    def start(self, session: Callable[[], SparkSession]) -> SparkSession:
        """Signals wait meanwhile: a JVM that pyspark abandons as it starts never exits."""
        self._handle_with(self._note)
        try:
            self._spark = session()
        finally:
            self._handle_with(self._stop)  # also replaces the handler that pyspark installs
        if self.signal:
            self._stop(self.signal, None)
        return self._spark

    def _handle_with(self, handler: Callable[[int, FrameType | None], None]) -> None:
        for number in self._earlier:
            signal.signal(number, handler)

    def _note(self, number: int, _: FrameType | None) -> None:
        self.signal = number

    def _stop(self, number: int, _: FrameType | None) -> None:
        self.signal = number
        logging.disable()  # py4j logs a traceback for the call that is cut short
        # That call may hold this thread's connection to Spark.
        cancelling = threading.Thread(target=self._cancel, daemon=True)
        cancelling.start()
        cancelling.join(_SECONDS_TO_CANCEL)
        raise KeyboardInterrupt

    def _cancel(self) -> None:
        with suppress(Exception):  # Spark may have had the signal too
            if self._spark and (context := context_of(self._spark)):
                context.cancelAllJobs()
            elif self._spark:
                self._spark.interruptAll()
