"""All the results that a report is made of, of which the last for each case counts."""

from __future__ import annotations

import tempfile
from array import array
from collections.abc import Iterator

import numpy as np

from pytest_tensorspec.report.encoding import record_from_bytes, record_to_bytes
from pytest_tensorspec.report.records import Record


class Ledger:
    """The records wait in a file without a name, since there may be millions. Only this process writes to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._hashes, self._sizes = array("q"), array("I")

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def add(self, record: Record) -> None:
        self._hashes.append(hash((record.key, record.seed)))
        self._sizes.append(self._file.write(record_to_bytes(record)))

    def read(self) -> Iterator[tuple[Record, bool]]:
        """Each record, and whether it counts. Nothing can be added afterwards."""
        counts = np.zeros(len(self._hashes), np.bool_)
        counts[::-1][np.unique(np.array(self._hashes)[::-1], return_index=True)[1]] = True
        self._file.seek(0)
        for size, each in zip(self._sizes, counts.tolist(), strict=True):
            yield record_from_bytes(self._file.read(size)), each

    def close(self) -> None:
        self._file.close()
