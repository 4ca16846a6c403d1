"""Where jobs run: in this process, on its cores, on any executor, or on a Dask cluster."""

import logging
import math
import os
import pickle
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle

from risenv.episodes.episode import Episode
from risenv.episodes.sources import Source
from risenv.errors import RisenvError
from risenv.evaluation.execution.jobs import SPLIT, Bench, Job, Match, Outcome
from risenv.evaluation.execution.supervisor import Order, end_workers, start_workers, supervise
from risenv.site import Site

CONNECT_SECONDS = 10
_EXCERPT_BYTES = 2**25


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class InProcess:
    """Runs each job as it is submitted, so a debugger works and no time limit does."""

    def __init__(self) -> None:
        self.bench = Bench([0, 0])

    def capacity(self) -> int:
        """How many jobs to keep submitted."""
        return 1

    def largest_job(self, match: Match) -> int:
        """In episodes."""
        return 10_000

    def submit(self, match: Match, episodes: range | None, time_limit: float) -> "Future[Outcome]":
        future: Future[Outcome] = Future()
        future.set_result(self.bench.run(match, Job(episodes)))
        return future

    def collect(self, future: "Future[Outcome]") -> Outcome:
        return future.result()

    def forget(self, match: Match) -> None:
        """Free what was kept for a finished match."""


class Supervised(InProcess):
    """Runs jobs in worker processes, which an executor's threads or processes supervise.

    Attributes:
        remote: Whether the workers may lack this machine's files.
    """

    def __init__(self, executor: Executor, workers: int, remote: bool) -> None:
        self.executor, self.workers, self.remote = executor, workers, remote
        self.evaluation = uuid.uuid4().hex
        self.shared: dict[str, Any] = {}

    def capacity(self) -> int:
        return self.workers

    def largest_job(self, match: Match) -> int:
        if not self._sends_episodes(match):
            return super().largest_job(match)
        site = match.source.site
        frame_bytes = 4 * sum(math.prod(stream.shape) for stream in site.streams.values())
        return max(1, int(_EXCERPT_BYTES / (frame_bytes * site.duration / site.frame)))

    def _sends_episodes(self, match: Match) -> bool:
        """A simulator travels whole, also one with few episodes, since a tracker's patterns act on it."""
        return self.remote and "recording" in match.source.description

    def submit(self, match: Match, episodes: range | None, time_limit: float) -> "Future[Outcome]":
        recorded = Excerpt.of(match.source, episodes or ()) if self._sends_episodes(match) else None
        if match.key not in self.shared:
            entry = match.entry.packed() if self.remote else match.entry
            source: Any = Excerpt.of(match.source, ()) if recorded else match.source
            try:
                self.shared[match.key] = self.share(
                    cloudpickle.dumps(replace(match, entry=entry, source=source))
                )
            except (pickle.PicklingError, TypeError, RuntimeError) as error:
                raise RisenvError(
                    f"{entry.label} cannot be sent to workers ({error}). Pass its class."
                ) from error
        order = Order(self.evaluation, match.key, pickle.dumps(Job(episodes, recorded)), time_limit)
        return self.executor.submit(supervise, self.shared[match.key], order)

    def collect(self, future: "Future[Outcome]") -> Outcome:
        """A tracker's faults come as outcomes, so any other is the executor's."""
        try:
            return future.result()
        except RisenvError:
            raise
        except Exception as error:
            raise RisenvError(f"The workers could not run a job: {type(error).__name__}: {error}") from error

    def share(self, match: bytes) -> Any:
        """What stands for a pickled match in each of its jobs."""
        return match

    def forget(self, match: Match) -> None:
        self.shared.pop(match.key, None)


class Cluster(Supervised):
    """Sends a match to the cluster once, and keeps every thread there two jobs deep."""

    def __init__(self, client: Any) -> None:
        super().__init__(client.get_executor(pure=False), 1, remote=True)
        self.client = client
        self.counted = -float("inf")
        if not client.nthreads():
            logging.getLogger("risenv").warning("The scheduler has no workers yet. Waiting for them.")

    def capacity(self) -> int:
        if time.monotonic() - self.counted > 5:  # workers come and go
            self.workers, self.counted = max(1, sum(self.client.nthreads().values())), time.monotonic()
        return 2 * self.workers

    def share(self, match: bytes) -> Any:
        # A task, since scattered data would be lost with the worker that held it.
        return self.client.submit(bytes, match, pure=False)


@dataclass(frozen=True)
class Excerpt:
    """Some test episodes of a recording, in place of its file."""

    name: str
    site: Site
    episodes: dict[int, list[Episode]]
    task = "tracking"

    @classmethod
    def of(cls, source: Source, indices: Any) -> Any:
        return cls(source.name, source.site, {index: list(source.blocks(SPLIT, index)) for index in indices})

    def blocks(self, split: str, index: int) -> Iterator[Episode]:
        return iter(self.episodes[index])


@contextmanager
def open_pool(workers: int, executor: Executor | None, scheduler: str | None) -> Iterator[InProcess]:
    """On leaving, by Ctrl-C too, no worker of this evaluation is left running."""
    if executor is None and scheduler is None and not workers:
        yield InProcess()
        return
    with ExitStack() as stack:
        if scheduler is not None:
            client = stack.enter_context(_connect(scheduler))
            pool: Supervised = Cluster(client)
            stack.callback(_end_on_cluster, client, pool.evaluation)
        elif executor is not None:
            pool = Supervised(executor, workers, remote=True)
        else:
            pool = Supervised(stack.enter_context(ThreadPoolExecutor(workers)), workers, remote=False)
        stack.callback(end_workers, pool.evaluation)
        if not pool.remote:
            start_workers(pool.evaluation, min(workers, 4))  # they load while the sources open
        yield pool


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise RisenvError("A scheduler needs Dask: pip install 'dask[distributed]'.") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RisenvError(f"No Dask scheduler answers at {address}: {error}") from None


def _end_on_cluster(client: Any, evaluation: str) -> None:
    with suppress(OSError):  # workers that cannot be reached end once they have been idle
        client.run(end_workers, evaluation, on_error="ignore")
