"""Chooses where a release's rows are held: in this process, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from hushtab.cluster import connected, current_client
from hushtab.privacy.rows.cluster_rows import Cluster, ClusterRows, PartitionSource, SentBlocks
from hushtab.privacy.rows.dask_frames import DaskTable, FramePartitions
from hushtab.privacy.rows.intake import rows_of
from hushtab.privacy.rows.sources import RowSource
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema


def scheduler_for(table: Table, scheduler: str | None) -> str | None:
    """A Dask DataFrame with no scheduler goes where Dask would compute it: to the current client, if any."""
    client = current_client() if scheduler is None and isinstance(table, DaskTable) else None
    return client.scheduler.address if client else scheduler


@contextmanager
def placed_rows(
    table: Table, schema: Schema, person: str | None, scheduler: str | None
) -> Iterator[RowSource]:
    """Refuses a bad cluster on entry, and frees its rows on exit. Nothing is read until the first query."""
    scheduler = scheduler_for(table, scheduler)
    if scheduler is None:
        yield rows_of(table, schema, person)
        return
    with connected(scheduler) as client:
        cluster = Cluster(client)
        origin: PartitionSource = (
            FramePartitions(cluster, table, schema, person)
            if isinstance(table, DaskTable)
            else SentBlocks(cluster, rows_of(table, schema, person))
        )
        is_grouped = schema.is_complete and not isinstance(table, DaskTable)  # by `rows_of`
        rows = ClusterRows(cluster, origin, scattered=person is not None and not is_grouped)
        if schema.is_complete:
            rows = rows.grouped()
        try:
            yield rows
        finally:
            cluster.release()
