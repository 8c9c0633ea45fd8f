import time

from tensorspec_numpy import NumpyBackend


class DawdlingBackend(NumpyBackend):
    def tensor(self, stored, dtype, **options):
        time.sleep(3 * (stored.size == 7))
        return super().tensor(stored, dtype, **options)
