"""Keeping the device busy with several batches at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from threading import Barrier
from typing import Any

import torch
from threadpoolctl import threadpool_limits

MOST_WORKERS = 4  # Each holds a batch's states.


def in_parallel[Item, Ready, Result](
    prepare: Callable[[Item], Ready],
    compute: Callable[[Ready], Result],
    items: Iterable[Item],
    side_by_side: bool,
    repeatable: bool = False,
) -> Iterator[Result]:
    """`compute(prepare(item))` for each of `items`, in order. They are read a few ahead, in the caller's thread.

    With `side_by_side`, which suits a processor, threads do both steps and share out the cores: unlike the threads of
    one operation, they never wait for each other. Otherwise they only prepare, while the caller computes.

    Items too few to share out evenly get all the cores in turn. That can change the last bits of their results, and
    `repeatable` rules it out.
    """
    items, cores = iter(items), torch.get_num_threads()
    workers = max(count for count in range(1, MOST_WORKERS + 1) if cores % count == 0)
    first = list(islice(items, 2 * workers))
    if not first or (len(first) < 2 * workers and not repeatable) or (side_by_side and workers == 1):
        yield from map(compute, map(prepare, chain(first, items)))
        return
    pool = worker_pool(workers)
    early: Callable[[Item], Any] = (lambda item: compute(prepare(item))) if side_by_side else prepare
    late: Callable[[Any], Result] = (lambda result: result) if side_by_side else compute
    pending: deque[Future[Any]] = deque()
    limits = threadpool_limits(1, "blas")  # NumPy's own threads would crowd the workers.
    try:
        for item in chain(first, items):
            pending.append(pool.submit(early, item))
            if len(pending) > 2 * workers:
                yield late(pending.popleft().result())
        while pending:
            yield late(pending.popleft().result())
    finally:
        pool.shutdown(cancel_futures=True)
        limits.restore_original_limits()


def worker_pool(workers: int) -> ThreadPoolExecutor:
    """Threads that share out the caller's cores among them."""
    cores, all_started = torch.get_num_threads(), Barrier(workers)

    def take_share(_: int) -> None:
        torch.get_num_threads()  # A thread's first call gives it the default, which would undo the next line.
        torch.set_num_threads(cores // workers)
        all_started.wait()

    pool = ThreadPoolExecutor(workers)
    list(pool.map(take_share, range(workers)))
    torch.set_num_threads(cores)  # The workers' number has become the default for new threads.
    return pool
