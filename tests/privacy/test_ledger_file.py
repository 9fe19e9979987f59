import multiprocessing
import random
import sqlite3
import struct
import time
from contextlib import closing

import pytest

from hushtab.errors import BudgetError
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.ledger import Ledger
from support.ledger_workers import charge_once, release_until_killed

ONE = Guarantee.request(mu=0.375)


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["hushtab.privacy.ledger", "pytest"])
    return context


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger.create(tmp_path / "ledger", mu=1000)
    ledger.charge(ONE, "steered")
    return ledger


def exit_codes(children):
    for child in children:
        child.start()
    for child in children:
        child.join()
    return sorted(child.exitcode for child in children)


def test_of_16_racing_processes_exactly_5_get_the_room_for_5(tmp_path, processes):
    ledger = Ledger.create(tmp_path / "ledger", mu=ONE.mu * 5**0.5)
    barrier = processes.Barrier(16)
    racers = [processes.Process(target=charge_once, args=(ledger.path, ONE, barrier)) for _ in range(16)]
    assert exit_codes(racers) == [0] * 5 + [3] * 11
    assert len(ledger.statement()["entries"]) == 5


@pytest.mark.parametrize("names", [["a", "b"], ["a", "b", None]])
def test_racing_processes_fill_each_partition_exactly(tmp_path, processes, names):
    ledger = Ledger.create(tmp_path / "ledger", mu=ONE.mu * 5**0.5)
    barrier = processes.Barrier(7 * len(names))
    racers = [
        processes.Process(target=charge_once, args=(ledger.path, ONE, barrier, None, name))
        for name in names * 7
    ]
    codes, taken = exit_codes(racers), [entry["partition"] for entry in ledger.statement()["entries"]]
    assert codes == [0] * len(taken) + [3] * (len(racers) - len(taken))
    assert [taken.count(name) + taken.count(None) for name in "ab"] == [5, 5]


def test_100_kills_never_leave_less_recorded_than_released(ledger, tmp_path, processes):
    released, delays, unreleased = tmp_path / "released", random.Random(0), 0
    released.write_bytes(b".")
    for turn in range(100):
        partition, before = (None, "a", "b")[turn % 3], len(ledger.statement()["entries"])
        started, starting = processes.Pipe(duplex=False)
        child = processes.Process(
            target=release_until_killed, args=(ledger.path, ONE, released, starting, partition)
        )
        size = released.stat().st_size
        child.start()
        starting.close()
        started.recv()
        while turn < 6 and released.stat().st_size == size and child.is_alive():
            time.sleep(0.001)  # so that each partition has charges, however slow the machine
        time.sleep(delays.uniform(0, 0.02))
        child.kill()
        child.join()
        assert child.exitcode < 0
        entries = ledger.statement()["entries"]
        assert all(entry["partition"] == partition for entry in entries[before:])
        excess = len(entries) - released.stat().st_size
        assert excess in (unreleased, unreleased + 1)
        unreleased = excess
    taken = [entry["partition"] for entry in entries]
    most = taken.count(None) + max(map(taken.count, "ab"))
    assert len(taken) > most > 1
    assert ledger.statement()["spent"]["mu"] == pytest.approx(ONE.mu * most**0.5)


@pytest.mark.parametrize("largest_file", [0, 5000, 9000])
def test_a_full_disk_refuses_and_loses_nothing(ledger, processes, largest_file):
    """A limit on file size fails the write in the journal or in the ledger, as a full disk would."""
    child = processes.Process(target=charge_once, args=(ledger.path, ONE, None, largest_file))
    assert exit_codes([child]) == [3]
    ledger.charge(ONE, "steered")
    assert len(ledger.statement()["entries"]) == 2


def test_a_read_only_ledger_refuses_but_can_be_shown(ledger):
    ledger.path.chmod(0o444)
    with pytest.raises(BudgetError, match="read-only"):
        ledger.charge(ONE, "steered")
    assert len(ledger.statement()["entries"]) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"age,outcome\n" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:-4096] + bytes(4096),
        lambda data: data.replace(struct.pack(">d", ONE.mu), struct.pack(">d", ONE.mu / 2)),
        lambda data: data.replace(b"steered", b"\xffteered"),
    ],
)
def test_a_corrupt_ledger_refuses_and_is_left_as_it_is(ledger, damage):
    damaged = damage(ledger.path.read_bytes())
    ledger.path.write_bytes(damaged)
    with pytest.raises(BudgetError, match="cannot be charged"):
        ledger.charge(ONE, "steered")
    assert ledger.path.read_bytes() == damaged


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM entries",
        "UPDATE cap SET mu = 1001",
        "DELETE FROM cap",
        "DELETE FROM details",
        "DELETE FROM details_checksum",
        """UPDATE details SET json = '{"partition": "a"}'""",
    ],
)
def test_an_edit_is_noticed(ledger, edit):
    with closing(sqlite3.connect(ledger.path)) as database, database:
        database.execute(edit)
    with pytest.raises(BudgetError, match="checksum"):
        ledger.statement()
