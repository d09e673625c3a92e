"""Results on disk: arrays and text in one .npz file, which never holds code."""

import io
import os
import sys
import tomllib
from collections.abc import Hashable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from truefuse.common.arrays import Floats, read_arrays
from truefuse.common.errors import TruefuseError
from truefuse.common.formats import NewerFormatError, refuse_newer
from truefuse.common.output import write_atomically
from truefuse.methods import METHODS, Traits, make_method
from truefuse.simulation.attacks import ATTACKS, attack_options
from truefuse.simulation.results.result import METRICS, Figures, MethodResult, Result, Status
from truefuse.simulation.scenario.loading import as_dict, load_scenario
from truefuse.simulation.scenario.methods import check_maths
from truefuse.simulation.scenario.networks import Wiring, with_defaults
from truefuse.simulation.scenario.schema import WORLD_TABLES, MethodEntry
from truefuse.simulation.scenario.setting import Setting
from truefuse.simulation.scenario.tails import has_no_variance

RESULT_VERSION = 1
RESULT_FILE = "result.npz"
_FIGURES = [field.name for field in fields(Figures) if field.type is Floats]
_SETTING_ARRAYS = ("regressor_variance", "noise_variance", "truth", "direction")


class _Verdict(msgspec.Struct):
    label: str
    name: str
    status: Status
    advice: str
    traits: Traits | None = None


class _Header(msgspec.Struct):
    scenario: str  # TOML, since JSON has no NaN and no infinity for an attack's size
    names: list[int | str]
    results: list[_Verdict]
    notes: list[str]
    has_mean: bool = True


def resolved_toml(result: Result) -> bytes:
    """The scenario with every default written out. Running it gives the same digits."""
    setting = result.setting
    network = with_defaults(result.scenario.network)
    scenario = as_dict(msgspec.structs.replace(result.scenario, network=network))
    scenario["steady"] = result.scenario.steady_rounds
    scenario["truth"] |= {"dim": len(setting.truth)}
    if not {"value", "values"} & scenario["truth"].keys():
        scenario["truth"].setdefault("norm", 1.0)
    if result.scenario.world:
        scenario = {key: value for key, value in scenario.items() if key not in WORLD_TABLES}
    if any(hasattr(links, "is_directed") for links in network.sequence or [network.links]):
        layout, names = setting.layout, _plain_names(setting)
        # A node linked to itself has no link, but keeps its place in the order.
        loops = [[name, name] for name in names]
        graphs = [
            loops + [[names[one], names[other]] for one, other in edges.tolist()]
            for edges in layout.sequence or [layout.edges]
        ]
        scenario["network"] |= {"sequence": graphs} if network.sequence else {"links": graphs[0]}
        scenario["network"]["directed"] = layout.directed
    for attack in scenario["attack"]:
        if attack["kind"] in ATTACKS:
            attack |= attack_options(attack["kind"]) | attack
    for entry, method in zip(scenario["method"], result, strict=True):
        entry |= {"label": method.label, **method.options} | entry
    return msgspec.toml.encode(_as_toml(scenario))


def result_bytes(result: Result) -> bytes:
    setting = result.setting
    verdicts = [_Verdict(r.label, r.name, r.status, r.advice, r.traits) for r in result]
    header = _Header(
        resolved_toml(result).decode(),
        _plain_names(setting),
        verdicts,
        [*result.notes],
        result[0].msd.has_mean,
    )
    arrays: dict[str, Any] = {
        "version": RESULT_VERSION,
        "header": np.frombuffer(msgspec.json.encode(header), dtype=np.uint8),
        "edges": setting.layout.edges,
        "scored": result.scored,
    }
    arrays |= {name: getattr(setting, name) for name in _SETTING_ARRAYS}
    arrays |= {f"captured_{n}": nodes for n, nodes in enumerate(setting.captured)}
    arrays |= {f"attacked_{n}": links for n, links in enumerate(setting.attacked)}
    arrays |= {f"graph_{n}": edges for n, edges in enumerate(setting.layout.sequence)}
    optional = {name: getattr(setting, name) for name in ("positions", "group", "group_truths")}
    arrays |= {name: array for name, array in optional.items() if array is not None}
    for metric in METRICS:
        figures = [getattr(method, metric) for method in result]
        arrays |= {f"{metric}_{name}": [getattr(f, name) for f in figures] for name in _FIGURES}
        if levels := list(figures[0].quantiles):
            arrays["levels"] = levels
            arrays[f"{metric}_quantiles"] = [list(f.quantiles.values()) for f in figures]
    for n, method in enumerate(result):
        arrays |= {f"measure_{n}_{name}": values for name, values in method.measures.items()}
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def save_result(result: Result, path: str | os.PathLike[str]) -> None:
    """Write the whole result to one file, for `load_result`."""
    write_atomically(Path(path), result_bytes(result))


def load_result(path: str | os.PathLike[str]) -> Result:
    """A result from its file, or from the folder that `simulate --out` wrote."""
    file = Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)
    try:
        arrays = read_arrays(file)
        refuse_newer(int(arrays["version"]), RESULT_VERSION, file)
        return _checked(_read(arrays))
    except OSError as error:
        raise TruefuseError(f"{file}: {error.strerror or error}") from None
    except NewerFormatError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise TruefuseError(f"{file} is not a truefuse result, or is damaged") from None


def _read(arrays: Mapping[str, Any]) -> Result:
    header = msgspec.json.decode(arrays["header"].tobytes(), type=_Header)
    scenario = load_scenario(tomllib.loads(header.scenario))
    directed, attacks = bool(scenario.network.directed), range(len(scenario.attack))
    graphs = [arrays[name] for name in arrays if name.startswith("graph_")]
    setting = Setting(
        Wiring(header.names, arrays["edges"], arrays.get("positions"), directed, graphs),
        [arrays[f"captured_{n}"] for n in attacks],
        *(arrays[name] for name in _SETTING_ARRAYS),
    )
    setting = replace(
        setting,
        attacked=[arrays.get(f"attacked_{n}", np.empty(0, dtype=np.int64)) for n in attacks],
        group=arrays.get("group"),
        group_truths=arrays.get("group_truths"),
    )
    results = []
    for n, (saved, entry) in enumerate(zip(header.results, scenario.method, strict=True)):
        check_maths(entry)  # since it goes into LaTeX as it is
        has_mean = header.has_mean and not has_no_variance(scenario.noise)
        msd, emse = (_figures(arrays, metric, n, has_mean) for metric in METRICS)
        prefix = f"measure_{n}_"
        measures = {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}
        found = (saved.status, saved.advice, msd, emse, measures, saved.traits or _traits(entry))
        results.append(MethodResult(saved.label, saved.name, entry.options, *found))
    return Result(scenario, setting, arrays["scored"], results, header.notes)


def _figures(arrays: Mapping[str, Any], metric: str, method: int, has_mean: bool) -> Figures:
    figures = Figures(*(arrays[f"{metric}_{name}"][method] for name in _FIGURES))
    levels = arrays["levels"].tolist() if "levels" in arrays else []
    curves = arrays[f"{metric}_quantiles"][method] if levels else []
    return replace(figures, quantiles=dict(zip(levels, curves, strict=True)), has_mean=has_mean)


def _checked(result: Result) -> Result:
    """Checksums show damage, but not arrays that were written at odds with each other."""
    setting, scenario = result.setting, result.scenario
    nodes, dim = len(setting.names), len(setting.truth)
    lengths = {"curve": scenario.rounds, "nodes": nodes, "runs": scenario.runs}
    vectors = [(setting.truth, dim), (setting.direction, dim)]
    vectors += [(setting.noise_variance, nodes), (setting.regressor_variance, nodes)]
    for figures in (getattr(method, metric) for method in result for metric in METRICS):
        for name in _FIGURES:
            vectors += [(getattr(figures, name), n) for kind, n in lengths.items() if kind in name]
        vectors += [(curve, scenario.rounds) for curve in figures.quantiles.values()]
    numbers = [setting.layout.edges, *setting.captured]
    if not (
        all(values.dtype.kind == "f" and values.shape == (length,) for values, length in vectors)
        and all(n.dtype.kind == "i" and ((n >= 0) & (n < nodes)).all() for n in numbers)
        and setting.layout.edges.shape[1:] == (2,)
        and (result.scored.dtype, result.scored.shape) == (np.dtype(bool), (nodes,))
    ):
        raise ValueError
    result.summary()
    return result


def _traits(entry: MethodEntry) -> Traits:
    """For a result saved without them: those of the built-in method of that name."""
    parts = {k: v for k, v in entry.options.items() if k in ("gain", "combiner", "readings")}
    return make_method(entry.name, **parts).traits if entry.name in METHODS else Traits()


def _plain_names(setting: Setting) -> list[int | str]:
    def plain(name: Hashable) -> int | str:
        return int(name) if isinstance(name, int | np.integer) else str(name)

    return list(map(plain, setting.names))


def _as_toml(value: Any) -> Any:
    """A function becomes `file.py:function` if it has one; other objects, their description."""
    if isinstance(value, Mapping):
        return {str(key): _as_toml(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_as_toml, value))
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        return value.tolist()
    if isinstance(value, str | int | float):
        return value
    module = sys.modules.get(getattr(value, "__module__", ""))
    name = getattr(value, "__name__", "")
    # The main script would run the simulation again if it were loaded as a method's file.
    file = module and module.__name__ != "__main__" and getattr(module, "__file__", None)
    if file and getattr(module, name, None) is value:
        return f"{file}:{name}"
    return f"<{name or type(value).__name__}, given from Python>"
