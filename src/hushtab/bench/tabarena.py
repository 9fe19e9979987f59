"""Fetches the 33 TabArena v0.1 tables of the PrivTab paper from OpenML (Erickson and others 2025).

OpenML gives no public bounds, so each schema takes a column's true extremes. On these tables, then, no
method is private end to end.
"""

from http.client import HTTPException
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from hushtab.bench.tables import SCHEMA_ENDING
from hushtab.errors import InputError, require
from hushtab.files import whole_file
from hushtab.progress import inform
from hushtab.tables.schema import Column, Schema

DATA_IDS = {
    "amazon-employee-access": 46905,
    "anneal": 46906,
    "bank-customer-churn": 46911,
    "bank-marketing": 46910,
    "blood-transfusion": 46913,
    "churn": 46915,
    "coil2000": 46916,
    "credit-card-default": 46919,
    "credit-g": 46918,
    "diabetes": 46921,
    "diabetes130us": 46922,
    "e-commerce-shipping": 46924,
    "fitness-club": 46927,
    "good-customer": 46938,
    "hazelnut-contaminant": 46930,
    "heloc": 46932,
    "hr-job-change": 46935,
    "in-vehicle-coupon": 46937,
    "jm1": 46979,
    "marketing-campaign": 46940,
    "maternal-health-risk": 46941,
    "mic": 46980,
    "naticusdroid": 46969,
    "online-shoppers": 46947,
    "polish-bankruptcy": 46950,
    "qsar-biodeg": 46952,
    "sdss17": 46955,
    "seismic-bumps": 46956,
    "splice": 46958,
    "student-dropout": 46960,
    "taiwanese-bankruptcy": 46962,
    "website-phishing": 46963,
    "wine-quality": 46964,
}


def fetch_tabarena(folder: Path, only: list[str] | None = None) -> None:
    """Writes each table that `folder` lacks, through scikit-learn's cache of OpenML (SCIKIT_LEARN_DATA)."""
    require("pandas", "bench")
    from sklearn.datasets import fetch_openml

    if absent := [name for name in only or [] if name not in DATA_IDS]:
        raise InputError(f"TabArena has no table {absent[0]!r}. Choose from: {', '.join(DATA_IDS)}.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in only or DATA_IDS:
        schema_path = folder / f"{name}{SCHEMA_ENDING}"
        if schema_path.exists():
            continue
        inform(f"Fetching {name} from OpenML.")
        try:
            fetched = fetch_openml(data_id=DATA_IDS[name], as_frame=True, parser="pandas", n_retries=1)
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(
                f"Cannot fetch {name} from OpenML: {error}. Check the connection, and run again to resume."
            ) from None
        table, schema = _converted(fetched.data, fetched.target)
        with whole_file(folder / f"{name}.parquet", overwrite=True) as draft:
            parquet.write_table(table, draft)
        schema.save(schema_path)


def _converted(frame: Any, target: Any) -> tuple[pa.Table, Schema]:
    """Drops constant columns, as the paper does. A numeric target's values are its classes."""
    arrays, columns = {}, {}
    for name, values in frame.items():
        if values.nunique() < 2:
            continue
        if values.dtype.kind in "iuf":
            arrays[name] = pa.array(values.astype(float))
            columns[name] = Column(min=float(values.min()), max=float(values.max()))
        else:
            arrays[name], levels = _numbered(values, "level")
            columns[name] = Column(values=levels)
    arrays[target.name], classes = _numbered(target, "class")
    return pa.table(arrays), Schema(target=target.name, classes=classes, columns=columns)


def _numbered(values: Any, word: str) -> tuple[pa.Array, list[str]]:
    """Renames the levels, since hushtab would read some of OpenML's, such as 'None', as missing."""
    codes, found = values.factorize(sort=True)
    levels = [f"{word} {code}" for code in range(len(found))]
    return pa.array(levels, pa.string()).take(pa.array(codes, mask=codes < 0)), levels
