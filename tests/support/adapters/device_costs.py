"""Counts what comparing on a device costs: launches, traffic and compilations, by the CPU compilers' own accounts."""

import json
import re
import time

import numpy as np
from in_host_memory import HostDriver, cpu_backend, placed, span_of

from framework_workers.datagen.storage import encode
from framework_workers.execute.device.metrics import DeviceMetrics
from framework_workers.spec import DTYPES


class XlaAccount:
    def __init__(self):
        import jax

        self.jax, self.compilations = jax, 0
        jax.monitoring.register_event_duration_secs_listener(self._note)

    def _note(self, event, seconds, **details):
        self.compilations += event.endswith("backend_compile_duration")

    def cost(self, function, fused, tensors):
        """The launches and bytes of one call. The first call of `fused` is made here too."""
        fused(*tensors)
        counted = self.compilations
        executable = self.jax.jit(function).lower(*tensors).compile()
        self.compilations = counted
        entry = executable.as_text().partition("ENTRY")[2]
        steps = re.findall(r"[)}\]] ([a-z-]+)\(", entry)
        free = ("parameter", "constant", "bitcast", "tuple", "get-tuple-element")
        return sum(step not in free for step in steps), executable.cost_analysis()["bytes accessed"]

    def forget(self):
        self.jax.clear_caches()


class InductorAccount:
    def __init__(self):
        import torch._dynamo.utils
        import torch._inductor.metrics

        self.metrics, self.statistics = torch._inductor.metrics, torch._dynamo.utils.counters["stats"]
        torch._logging.set_logs(inductor_metrics=True)
        torch._inductor.config.fx_graph_cache = False

    @property
    def compilations(self):
        return self.statistics["unique_graphs"]

    def cost(self, function, fused, tensors):
        self.metrics.reset()
        fused(*tensors)
        return self.metrics.generated_kernel_count, self.metrics.num_bytes_accessed

    def forget(self):
        pass


def costs(xp, framework, name, counts):
    """For a pair of each length that differs a little: what `measure` and `locate` cost."""
    backend, driver, dtype = cpu_backend(framework), HostDriver(), DTYPES[name]
    account, fuse = XlaAccount() if framework == "jax" else InductorAccount(), backend.fuse

    def counting_fuse(function):
        fused, known = fuse(function), []

        def counted(*tensors):
            if not known:
                known.extend(account.cost(function, fused, tensors))
            driver.launches, driver.traffic = driver.launches + known[0], driver.traffic + known[1]
            return fused(*tensors)

        return counted

    backend.fuse = counting_fuse
    on_device, rows = DeviceMetrics(backend, driver), []
    pattern = np.linspace(1, 2, 1021)
    for count in counts:
        a, b = (placed(np.resize(encode(pattern * scale, dtype), count)) for scale in (1, 1.02))
        spans, row = [span_of(each, dtype) for each in (a, b)], {"count": count}
        for how, limits in (("measure", [0.0]), ("locate", [0.0, 0.0])):
            before, begun = account.compilations, time.perf_counter()
            getattr(on_device, how)(*spans, *limits)
            first_seconds, compilations = time.perf_counter() - begun, account.compilations - before
            driver.launches = driver.traffic = 0
            getattr(on_device, how)(*spans, *limits)
            row[how] = {
                "launches": driver.launches,
                "reads": driver.traffic / (2 * a.nbytes),
                "compilations": compilations,
                "first_seconds": first_seconds,
            }
        rows.append(row)
        account.forget()
    assert not on_device.chunks.unfused_because, on_device.chunks.unfused_because
    return json.dumps(rows)
