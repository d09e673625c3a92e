"""NetCDF files, read by xarray, as a long table."""

import io
import math
import warnings
from collections import Counter
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.files import File
from truefuse.readings.tables.frames import FrameTable
from truefuse.readings.tables.layout import cell_text
from truefuse.readings.tables.series_lists import SERIES

MAX_CELLS = 200_000_000


def netcdf_table(file: File) -> FrameTable:
    """The variables that have the usual dimensions: time, and those that name the sensors."""
    if not all(map(find_spec, ["xarray", "h5netcdf", "h5py"])):
        raise TruefuseError(f'{file} is NetCDF, which needs: pip install "truefuse[netcdf]"')
    import xarray

    content = file.read()
    engine = "scipy" if content.startswith(b"CDF") else "h5netcdf"
    try:
        with warnings.catch_warnings(action="ignore"):
            if engine == "h5netcdf":
                _refuse_other_files(file, content)
            with xarray.open_dataset(io.BytesIO(content), engine=engine) as data:
                return _table(file, data)
    except (TruefuseError, MemoryError):
        raise
    except Exception as error:  # each of the three libraries has errors of its own for damage
        cause = str(error).partition("\n")[0][:200]
        raise TruefuseError(f"{file} is damaged, or is not NetCDF: {cause}") from None


def _refuse_other_files(file: File, content: bytes) -> None:
    """HDF5 can take a variable's values from any file on this machine."""
    import h5py

    with h5py.File(io.BytesIO(content)) as root:

        def is_elsewhere(name: str, link: object) -> bool | None:
            if not isinstance(link, h5py.HardLink):
                return isinstance(link, h5py.ExternalLink) or None
            part = root[name]
            return (
                isinstance(part, h5py.Dataset) and bool(part.external or part.is_virtual)
            ) or None

        if root.visititems_links(is_elsewhere):
            raise TruefuseError(f"{file} takes its values from other files, which are not read")


def _table(file: File, data: Any) -> FrameTable:
    dated = [name for name, c in data.variables.items() if c.ndim == 1 and c.dtype.kind == "M"]
    time = next(iter([name for name in data.dims if name in dated] or dated), "time")
    if time not in data.variables or data[time].ndim != 1:
        raise TruefuseError(f"{file} has no dimension of time")
    (along,) = data[time].dims
    timed = {n: v for n, v in data.data_vars.items() if along in v.dims and n != time}
    shapes = Counter[frozenset[str]]()
    for variable in timed.values():
        shapes[frozenset(variable.dims)] += variable.size * (variable.dtype.kind in "fiu")
    if not +shapes:
        raise TruefuseError(f"{file} has no variable of numbers that changes with {time}")
    ((usual, _),) = shapes.most_common(1)
    # A variable by station belongs with one by station and depth.
    kept = {
        shape: [name for name, variable in timed.items() if frozenset(variable.dims) == shape]
        for shape in +shapes
        if shape == usual or (shape < usual and any(data.sizes[d] > 1 for d in shape - {along}))
    }
    if sum(shapes[shape] for shape in kept) > MAX_CELLS:
        raise TruefuseError(f"{file} has more than {MAX_CELLS:,} values")
    frames = [_frame(data, time, names) for names in kept.values()]
    if frames[1:]:
        frames = [
            frame.rename(columns={frame.columns[1]: SERIES}).melt([str(time), SERIES])
            for frame in frames
        ]
    table = FrameTable(pd.concat(frames, ignore_index=True) if frames[1:] else frames[0], file)
    if left := [str(name) for name in timed if frozenset(timed[name].dims) not in kept]:
        table.notes = [f"Left out, as they have other dimensions: {', '.join(left[:10])}."]
    return table


def _frame(data: Any, time: Any, variables: list[Any]) -> pd.DataFrame:
    """Of variables with the same dimensions: the time, the sensor, and a column for each."""
    (along,) = data[time].dims
    others = [name for name in data.dims if name in data[variables[0]].dims and name != along]
    sensors, steps = math.prod(data.sizes[name] for name in others), data.sizes[along]
    columns: dict[str, Any] = {str(time): np.repeat(data[time].to_numpy(), sensors)}
    if sensors > 1:
        names = pd.MultiIndex.from_product([_names(data, d) for d in others if data.sizes[d] > 1])
        label = str(others[0]) if len(others) == 1 else SERIES
        columns[label] = pd.Categorical(list(map(" ".join, names)))[np.tile(range(sensors), steps)]
    columns |= {str(n): data[n].transpose(along, *others).to_numpy().ravel() for n in variables}
    return pd.DataFrame(columns, copy=False)


def _names(data: Any, dimension: str) -> list[str]:
    """Its own labels, or else the texts that stand along it, as CF's `timeseries_id` does."""
    texts = [v for v in data.variables.values() if v.dims == (dimension,) and v.dtype.kind in "OSU"]
    for variable in [*([data[dimension]] * (dimension in data.coords)), *texts]:
        names = list(map(cell_text, variable.to_numpy().tolist()))
        if len(set(names)) == len(names):
            return names
    return list(map(str, range(data.sizes[dimension])))
