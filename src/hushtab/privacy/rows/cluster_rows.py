"""Rows held by a Dask cluster. Workers return exact results, and only the coordinator draws noise.

Each partition's result is taken once a pass. A lost partition is rebuilt with the same rows and the same
secret draws, so a worker's death changes no answer and asks no question twice.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from operator import getitem
from typing import Any, Protocol, TypeAlias
from weakref import WeakSet

from hushtab.cluster import PATIENCE_SECONDS, Client
from hushtab.errors import InputError
from hushtab.privacy.rows.blocks import Block, OpenBlock
from hushtab.privacy.rows.grouping import dealt, grouped_blocks
from hushtab.privacy.rows.shards import ShardDealer
from hushtab.privacy.rows.sources import Change, LocalRows, Merge, T

Future: TypeAlias = Any  # distributed.Future

_ATTEMPTS = 5  # at one partition in one pass
_PARTITION_BYTES = 32 * 2**20
_PARTITIONS_PER_THREAD = 2


@dataclass(frozen=True, repr=False)  # Dask may write a task's arguments to its log
class Partition:
    blocks: list[Block]

    def __sizeof__(self) -> int:
        """Tells Dask that tasks should come to the rows."""
        return sum(block.nbytes for block in self.blocks)


Step = Callable[[Partition, int], Partition]  # remakes a partition, given its index


class Cluster:
    """A client, and every future made through it, so that the rows leave the workers when a release ends."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._futures: WeakSet[Future] = WeakSet()

    def submit(self, function: Callable[..., object], *arguments: object) -> Future:
        return self.track([self.client.submit(function, *arguments, pure=False)])[0]

    def track(self, futures: list[Future]) -> list[Future]:
        self._futures.update(futures)
        return futures

    @property
    def is_running(self) -> bool:
        return bool(self.client.status == "running")

    @contextmanager
    def surviving_losses(self) -> Iterator[None]:
        """Swallows the many ways in which Dask reports a lost worker or scheduler, and nothing else."""
        from distributed import KilledWorker

        try:
            yield
        except Exception as error:
            of_network = isinstance(error, OSError) and (
                error.errno is None or isinstance(error, ConnectionError)
            )
            if self.is_running and not (of_network or isinstance(error, CancelledError | KilledWorker)):
                raise

    def release(self) -> None:
        for future in list(self._futures):
            future.release()


class PartitionSource(Protocol):
    """Where partitions come from, at first and again after a loss."""

    @property
    def count(self) -> int: ...

    def send(self, indices: Sequence[int]) -> list[Future]:
        """Futures of these partitions. Each has the same rows and units, however often it is sent."""


class ClusterRows:
    def __init__(
        self,
        cluster: Cluster,
        origin: PartitionSource,
        changes: tuple[Step, ...] = (),
        parent: "ClusterRows | None" = None,
        scattered: bool = False,
    ) -> None:
        self._scattered = scattered  # the rows are persons', and not yet grouped
        self._cluster, self._origin, self._changes, self._parent = cluster, origin, changes, parent
        self._held: list[Future] | None = None

    def gather(
        self, task: Callable[[OpenBlock], T], merge: Merge[T] | None = None, threaded: bool = False
    ) -> Iterator[T]:
        for _, results in self._by_partition(task, merge):
            yield from results

    def _by_partition(
        self, task: Callable[[OpenBlock], T], merge: Merge[T] | None
    ) -> Iterator[tuple[int, list[T]]]:
        from distributed import as_completed

        cluster, done = self._cluster, set[int]()
        for attempt in range(_ATTEMPTS):
            running: dict[Future, int] = {}
            with cluster.surviving_losses():
                waiting = [index for index in range(self._origin.count) if index not in done]
                if attempt:
                    cluster.client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
                    self._rebuild(waiting)
                held = self._all()
                running = {cluster.submit(_run, held[index], task, merge): index for index in waiting}
            for future in as_completed(running, loop=cluster.client.loop):
                index, results = running.pop(future), []
                with cluster.surviving_losses():
                    results = future.result()
                    done.add(index)
                if index in done:
                    yield index, results
            if not cluster.is_running:
                break
            if len(done) == self._origin.count:
                return
        raise InputError(
            "The Dask cluster lost its scheduler, or kept losing workers, so nothing was released. "
            "See their logs; a worker may need more memory."
        )

    def transform(self, change: Change) -> "ClusterRows":
        return self._then(partial(_changed, change))

    def sharded(self, dealer: ShardDealer) -> "ClusterRows":
        sizes = dict(self._by_partition(len, None))
        firsts = list(accumulate((sum(sizes[index]) for index in range(len(sizes))), initial=0))
        return self._then(partial(_sharded, dealer, firsts))

    def _then(self, step: Step) -> "ClusterRows":
        return ClusterRows(self._cluster, self._origin, (*self._changes, step), self, self._scattered)

    def grouped(self) -> "ClusterRows":
        if not self._scattered:
            return self
        again = ClusterRows(self._cluster, self._origin, self._changes)
        return ClusterRows(self._cluster, _Shuffle(self._cluster, self._origin, self._all, again._rebuilt))

    def _all(self) -> list[Future]:
        if self._held is None and self._parent:
            parts = enumerate(self._parent._all())
            self._held = [
                self._cluster.submit(_remade, part, index, self._changes[-1]) for index, part in parts
            ]
            self._parent = None  # so that its rows can be freed
        elif self._held is None:
            self._held = self._origin.send(range(self._origin.count))
        return self._held

    def _rebuild(self, indices: list[int]) -> None:
        if self._held is not None:
            for index, part in zip(indices, self._rebuilt(indices), strict=True):
                self._held[index] = part

    def _rebuilt(self, indices: Sequence[int]) -> list[Future]:
        parts = zip(indices, self._origin.send(indices), strict=True)
        return [self._cluster.submit(_remade, part, index, *self._changes) for index, part in parts]


class _Shuffle:
    """Deals persons' rows between the workers, so that each part lies in one partition, and groups them.

    Every old partition feeds every new one. The old ones are let go, so a loss means rebuilding them all.
    """

    def __init__(
        self,
        cluster: Cluster,
        origin: PartitionSource,
        held: Callable[[], list[Future]],
        rebuilt: Callable[[Sequence[int]], list[Future]],
    ) -> None:
        self._cluster, self._origin, self._rebuilt = cluster, origin, rebuilt
        self._held: Callable[[], list[Future]] | None = held

    @property
    def count(self) -> int:
        return self._origin.count

    def send(self, indices: Sequence[int]) -> list[Future]:
        held, self._held, submit = self._held, None, self._cluster.submit
        deals = [
            submit(_dealt, old, self.count) for old in (held() if held else self._rebuilt(range(self.count)))
        ]
        return [submit(_grouped, *(submit(getitem, deal, index) for deal in deals)) for index in indices]


class SentBlocks:
    """The coordinator reads the table, once, and keeps the blocks in case they must be sent again."""

    def __init__(self, cluster: Cluster, rows: LocalRows) -> None:
        self._cluster, self._rows = cluster, rows

    @property
    def count(self) -> int:
        return len(self._partitions)

    def send(self, indices: Sequence[int]) -> list[Future]:
        client, futures = self._cluster.client, []
        step = max(len(client.nthreads()), 1)  # one for each worker, so that few are in memory at once
        for start in range(0, len(indices), step):
            parts = [self._partitions[index] for index in indices[start : start + step]]
            futures += self._cluster.track(client.scatter(parts, hash=False))
        return futures

    @cached_property
    def _partitions(self) -> list[Partition]:
        blocks, threads = self._rows.blocks(), sum(self._cluster.client.nthreads().values())
        by_size = math.ceil(sum(block.nbytes for block in blocks) / _PARTITION_BYTES)
        count = min(max(by_size, _PARTITIONS_PER_THREAD * threads, 1), len(blocks))
        ends = [len(blocks) * number // max(count, 1) for number in range(count + 1)]
        return [Partition(blocks[start:end]) for start, end in pairwise(ends)]  # in the table's order


def _run(partition: Partition, task: Callable[[OpenBlock], T], merge: Merge[T] | None) -> list[T]:
    results = (task(block.open()) for block in partition.blocks)
    return [reduce(merge, results)] if merge and partition.blocks else list(results)


def _remade(partition: Partition, index: int, *steps: Step) -> Partition:
    for step in steps:
        partition = step(partition, index)
    return partition


def _changed(change: Change, partition: Partition, _: int) -> Partition:
    return Partition([new for block in partition.blocks for new in change(block)])


def _sharded(dealer: ShardDealer, first_rows: list[int], partition: Partition, index: int) -> Partition:
    return Partition(list(dealer.deal(partition.blocks, first_rows[index])))


def _dealt(partition: Partition, count: int) -> list[Partition]:
    return [Partition(pile) for pile in dealt(partition.blocks, count, salt=1)]


def _grouped(*piles: Partition) -> Partition:
    return Partition(list(grouped_blocks([block for pile in piles for block in pile.blocks])))
