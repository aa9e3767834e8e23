"""Finds the records that the client cannot decode. Its error names no partition, and it would meet them for ever."""

import time
import traceback
from typing import Any

from kafka import KafkaConsumer
from kafka.errors import CorruptRecordError

from preping.config.process import ProcessSettings
from preping.runtime.kafka.connection import connect

_SECONDS_EACH = 0.5


def is_decoding_error(error: Exception) -> bool:
    """Codecs raise every kind of error, so it is told by where it was raised."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, CorruptRecordError) or any(name.startswith("kafka.record.") for name in modules)


def find(settings: ProcessSettings, positions: dict[Any, int]) -> dict[Any, range]:
    """The unreadable offsets that start at each partition's position. A long stretch takes several calls."""
    with connect(KafkaConsumer, settings, fetch_max_wait_ms=10, auto_offset_reset="earliest") as probe:
        ends = probe.end_offsets(list(positions), 2000)
        found = {part: _stretch(probe, part, start, ends[part]) for part, start in positions.items()}
    return {partition: offsets for partition, offsets in found.items() if offsets}


def _stretch(probe: Any, partition: Any, start: int, end: int) -> range:
    probe.assign([partition])
    offset, give_up_at = start, time.monotonic() + _SECONDS_EACH
    while offset < end and time.monotonic() < give_up_at and _fails(probe, partition, offset):
        offset += 1
    return range(start, offset)


def _fails(probe: Any, partition: Any, offset: int) -> bool:
    probe.seek(partition, offset)
    try:
        probe.poll(2000, max_records=1)
    except Exception as error:
        if is_decoding_error(error):
            return True
        raise
    return False
