"""`hushtab privtab`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli.spending import Partition, Purpose
from hushtab.errors import after_spending
from hushtab.files import RELEASE_BYTES, refuse_to_replace, whole_file

app = typer.Typer(
    no_args_is_help=True, help="Work with the PrivTab authors' files: arrays that are already scaled."
)


@app.command()
def export(
    context: Annotated[Path, typer.Option(help="An NPZ file: x (rows by features) and integer y.")],
    mu: Annotated[float, typer.Option(help="The budget, in mu-GDP, for replacing one row.")],
    num_classes: Annotated[int, typer.Option(help="The public number of classes; labels count from 0.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to create.")],
    weights: Annotated[
        str | None,
        typer.Option(help="A checkpoint file, a folder of them, or hf:OWNER/NAME. Default: our compact one."),
    ] = None,
    summary_only: Annotated[
        bool, typer.Option("--summary-only", help="Leave out the weights: predicting then needs --weights.")
    ] = False,
    ledger: Annotated[
        Path | None, typer.Option(help="The ledger to charge. Default: HUSHTAB_LEDGER.")
    ] = None,
    partition: Partition = None,
    purpose: Purpose = None,
) -> None:
    """Release a private summary as a bundle. Whatever scaled the columns is not covered."""
    from hushtab.methods.privtab.array_files import read_context
    from hushtab.methods.privtab.scaled import ReleasedSummary, write_summary
    from hushtab.privacy.receipts import paying_for
    from hushtab.progress import notice

    with paying_for("privtab export", output), ExitStack() as unfinished:
        draft = unfinished.enter_context(whole_file(output, overwrite=False, reserve=RELEASE_BYTES))
        x, y = read_context(context)
        released = ReleasedSummary.create(
            x,
            y,
            mu=mu,
            num_classes=num_classes,
            weights=weights,
            ledger=ledger,
            partition=partition,
            purpose=purpose,
        )
        with after_spending(), unfinished.pop_all():
            write_summary(released, draft, bundle=not summary_only)
    notice(f"Wrote {output}: mu {mu:g} for replacing one row. The scaling of the columns is not covered.")


@app.command()
def predict(
    bundle: Annotated[Path, typer.Option(help="A bundle, or a summary file.")],
    features: Annotated[Path, typer.Option(help="An NPY file of rows, scaled as the context was.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The NPY file of probabilities to write.")],
    weights: Annotated[
        str | None, typer.Option(help="For a summary file: the checkpoint that made it.")
    ] = None,
    batch_size: Annotated[int, typer.Option(min=1, help="Queries at once. Fewer need less memory.")] = 1024,
) -> None:
    """Predict from a bundle. This costs no privacy."""
    import numpy as np

    from hushtab.methods.privtab.array_files import read_queries
    from hushtab.methods.privtab.scaled import ReleasedSummary

    refuse_to_replace(output, bundle, features, weights, suffix=".npy", mark=".NUMPY")
    with whole_file(output, overwrite=True) as draft, draft.open("wb") as file:
        released = ReleasedSummary.load(bundle, weights=weights)
        probabilities = released.predict_proba(read_queries(features), batch_size=batch_size)
        np.save(file, probabilities.astype(np.float32))
