"""What the ledger tests run in child processes. It imports little, so that children start quickly."""

import os
import resource
import sys

from hushtab.errors import BudgetError
from hushtab.privacy.ledger import Ledger


def charge_once(path, guarantee, barrier=None, largest_file=None, partition=None):
    """Exits 0 if the charge went through and 3 if it was refused."""
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    if barrier is not None:
        barrier.wait()
    try:
        Ledger(path).charge(guarantee, "steered", partition=partition)
    except BudgetError:
        sys.exit(3)


def release_until_killed(path, guarantee, released, started, partition):
    """Charges, then "releases" by appending one byte to a file, over and over."""
    output = os.open(released, os.O_WRONLY | os.O_APPEND)
    started.send(True)
    while True:
        receipt = Ledger(path).charge(guarantee, "steered", partition=partition, outputs=["released"])
        os.write(output, b".")
        receipt.add_output("released", "0" * 64)
