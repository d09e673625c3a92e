"""The array types in use; users' numbers and stored files as arrays."""

import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truefuse.common.errors import TruefuseError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# zipfile raises RuntimeError for a flag that asks for a password or an unknown compression.
_DAMAGE = (
    *(ValueError, TypeError, EOFError, OverflowError, RuntimeError),
    *(SyntaxError, TokenError, zipfile.BadZipFile, zlib.error),
)


def as_floats(name: str, given: ArrayLike, shape: tuple[int, ...] | None = None) -> Floats:
    """An array of real numbers, in which None and masked entries are NaN."""
    try:
        if np.iscomplexobj(given):
            raise TypeError("they are complex")
        array = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TruefuseError(f"{name} must hold real numbers: {error}") from None
    if shape is not None and array.shape != shape:
        raise TruefuseError(f"{name} has shape {array.shape}, not {shape}")
    return np.where(given.mask, np.nan, array) if isinstance(given, np.ma.MaskedArray) else array


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The arrays of an .npz file that `np.savez` wrote, with their checksums verified."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > path.stat().st_size * 100:
                raise ValueError("it claims far more than it holds")
            # NumPy may stop before a member's end, which is where its checksum is compared.
            if archive.testzip():
                raise ValueError("a checksum is wrong")
            if any(_claimed_size(archive, own) > own.file_size for own in archive.infolist()):
                raise ValueError("an array claims more than it holds")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}
    except _DAMAGE as error:
        raise TruefuseError(f"{path} is damaged: {error}") from None


def _claimed_size(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """NumPy reserves this many bytes before it reads, so damage could pass for lack of memory."""
    with archive.open(member) as stream:
        if np.lib.format.read_magic(stream) != (1, 0):  # Later versions are for record arrays.
            raise ValueError("an array has an unknown header")
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    return abs(math.prod(shape)) * int(dtype.itemsize)
