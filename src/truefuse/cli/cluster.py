"""`truefuse cluster-key`."""

from pathlib import Path
from typing import Annotated

import typer


def cluster_key(
    file: Annotated[Path, typer.Argument(help="The file to make, such as cluster.yaml.")],
) -> None:
    """Write the key file for a private Dask cluster. Set DASK_CONFIG to its path to use it."""
    from truefuse.simulation.cluster.reach import require_dask

    require_dask()
    from truefuse.simulation.cluster.keys import write_private_settings

    write_private_settings(file)
    print(f"Wrote {file}, valid for a year. Whoever holds it can run code on the cluster.")
