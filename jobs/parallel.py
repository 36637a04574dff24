"""Run independent pieces of work on every core, or on a Ray cluster."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

from remora.errors import RemoraError

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int = 0, ray: bool = False
) -> Iterator[Result]:
    """Yield `work(item)` in the items' order. `jobs` is a number of processes; 0 or less is one for each core.

    With `ray`, the work goes to the cluster that `RAY_ADDRESS` names, or else to the one that runs on this machine.
    """
    if ray:
        yield from _on_ray(work, items, jobs)
        return
    with parallel_config(backend="loky", inner_max_num_threads=1):
        yield from Parallel(n_jobs=jobs if jobs > 0 else -1, return_as="generator")(map(delayed(work), items))


def _on_ray(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> Iterator[Result]:
    """Ray's own joblib backend returns nothing until all is done, so an interrupted sweep would lose everything."""
    try:
        import ray
    except ImportError:
        raise RemoraError("Ray is an optional extra: pip install 'remora[ray]'") from None

    ours = not ray.is_initialized()
    if ours:
        try:
            ray.init(os.environ.get("RAY_ADDRESS") or "auto", logging_level=logging.ERROR)
        except ConnectionError:
            raise RemoraError("No Ray cluster answers: set RAY_ADDRESS, or start one with `ray start --head`") from None
    try:
        task: Any = ray.remote(lambda work, item: work(item))
        shared = ray.put(work)
        in_flight, running = jobs if jobs > 0 else 2 * int(ray.cluster_resources().get("CPU", 1)), deque[Any]()
        for item in items:
            running.append(task.remote(shared, item))
            if len(running) >= in_flight:
                yield ray.get(running.popleft())
        while running:
            yield ray.get(running.popleft())
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    finally:
        if ours:
            ray.shutdown()
