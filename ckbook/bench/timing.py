"""Timing on a GPU."""

import gc
import random
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TypeVar

import torch

Name = TypeVar("Name", bound=Hashable)

_FLUSH_FACTOR = 4  # times the size of L2
_CYCLES_PER_SECOND = 2.5e9  # for the sleeping kernel, which counts cycles; on a slower clock it only sleeps longer
_QUEUEING_SECONDS = 4e-4  # allowed for queueing the flush and the events of one sample
_GRAPH_QUEUEING_SECONDS = 1e-3  # allowed for queueing a burst of replays
_ATTEMPTS = 8
_MANY_LAUNCHES_SECONDS = 1.5e-3  # a burst of such calls could overflow the queue of launches
_HOST_BURST = 50  # a call may make ten launches, and CUDA queues about a thousand
_LEAST_WALL_SECONDS = 0.1  # for one sample


def device_times(
    calls: Mapping[Name, Callable[[], object]], rounds: int = 10, burst: int = 3
) -> dict[Name, list[float]]:
    """``rounds * burst`` samples of each call's time on the device, in microseconds.

    The caches are flushed before each sample. A burst is queued behind a sleeping kernel, which hides the host's time.
    The calls take turns in a shuffled order, so that all of them meet the same clocks and temperatures.
    """
    flush_bytes = _FLUSH_FACTOR * torch.cuda.get_device_properties().L2_cache_size
    flush = torch.empty(flush_bytes, dtype=torch.int8, device="cuda")
    host_seconds = {}
    for name, call in calls.items():
        call()  # compiles
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        host_seconds[name] = time.perf_counter() - start
    samples: dict[Name, list[float]] = {name: [] for name in calls}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(calls), len(calls)):
            count = burst if host_seconds[name] < _MANY_LAUNCHES_SECONDS else 1
            sleep_seconds = count * (_QUEUEING_SECONDS + 2 * host_seconds[name])
            for _ in range(burst // count):
                samples[name] += _burst(calls[name], count, flush, sleep_seconds)
    return samples


def _burst(call: Callable[[], object], count: int, flush: torch.Tensor, sleep_seconds: float) -> list[float]:
    """Samples that were all queued before the first began. If the host was held up, it tries again with more time."""
    for attempt in range(_ATTEMPTS):
        awake = torch.cuda.Event()
        events = [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in range(count)]
        torch.cuda._sleep(int(2**attempt * sleep_seconds * _CYCLES_PER_SECOND))
        awake.record()
        for before, after in events:
            flush.zero_()
            before.record()
            call()
            after.record()
        queued_in_time = not awake.query()  # the device is still asleep
        torch.cuda.synchronize()
        if queued_in_time:
            return [1e3 * before.elapsed_time(after) for before, after in events]
    raise RuntimeError("the call cannot be queued ahead of the device: it waits for it, or the host is overloaded")


def graph_times(
    calls: Mapping[Name, Callable[[], object]], rounds: int = 30, burst: int = 20
) -> dict[Name, list[float]]:
    """``rounds`` samples of one replay of each call's own CUDA graph, in microseconds, as the mean of a burst."""
    graphs = {name: torch.cuda.CUDAGraph() for name in calls}
    for name, call in calls.items():
        call()  # compiles
        with torch.cuda.graph(graphs[name]):
            call()

    def replays(graph: torch.cuda.CUDAGraph) -> None:
        for _ in range(burst):
            graph.replay()

    no_flush = torch.empty(0, device="cuda")
    samples: dict[Name, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, graph in graphs.items():
            (microseconds,) = _burst(partial(replays, graph), 1, no_flush, _GRAPH_QUEUEING_SECONDS)
            samples[name].append(microseconds / burst)
    return samples


def peak_bytes(call: Callable[[], object]) -> int:
    """The most memory that a call holds at once, its results included."""
    gc.collect()  # an old tensor that was freed during the call would hide some of the call's memory
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before


def host_times(call: Callable[[], object], rounds: int = 15, burst: int = 100) -> list[float]:
    """``rounds`` samples of the time that a call keeps the host busy, in microseconds. The queue never fills."""
    call()
    samples = []
    for _ in range(rounds):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(burst):
            call()
        samples.append(1e6 * (time.perf_counter() - start) / burst)
    torch.cuda.synchronize()
    return samples


def host_times_in_turns(calls: Mapping[Name, Callable[[], object]], rounds: int = 30) -> dict[Name, list[float]]:
    """`host_times` of several calls. They take turns, because the host's speed drifts."""
    samples: dict[Name, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            samples[name] += host_times(call, rounds=1, burst=_HOST_BURST)
    return samples


def wall_times(calls: Mapping[Name, Callable[[], object]], rounds: int = 7) -> dict[Name, list[float]]:
    """``rounds`` samples of the time from a call's start until the device has finished it, in microseconds.

    The calls take turns. A short one is repeated, and its sample is the mean.
    """
    for call in calls.values():
        call()  # compiles, and fills the allocator's cache
    torch.cuda.synchronize()
    samples: dict[Name, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            count, seconds = 0, 0.0
            start = time.perf_counter()
            while seconds < _LEAST_WALL_SECONDS:
                call()
                torch.cuda.synchronize()
                count += 1
                seconds = time.perf_counter() - start
            samples[name].append(1e6 * seconds / count)
    return samples


def spread(samples: list[float]) -> tuple[float, float, float]:
    """The 20th, 50th and 80th percentiles."""
    deciles = statistics.quantiles(samples, n=10, method="inclusive")
    return deciles[1], deciles[4], deciles[7]
