"""All the results that a report is made of, of which the last for each case counts."""

from __future__ import annotations

import pickle
import tempfile
from array import array
from collections.abc import Iterator

import numpy as np

from pytest_tensorspec.report.records import Record


class Ledger:
    """The records wait in a file without a name, since there may be millions. Only this process writes to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._hashes = array("q")

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def add(self, record: Record) -> None:
        self._hashes.append(hash((record.key, record.seed)))
        pickle.dump(record, self._file)

    def read(self) -> Iterator[tuple[Record, bool]]:
        """Each record, and whether it counts. Nothing can be added afterwards."""
        counts = np.zeros(len(self._hashes), np.bool_)
        counts[::-1][np.unique(np.array(self._hashes)[::-1], return_index=True)[1]] = True
        self._file.seek(0)
        for each in counts:
            yield pickle.load(self._file), bool(each)

    def close(self) -> None:
        self._file.close()
