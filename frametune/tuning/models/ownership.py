"""Tells the user's code, which may be edited between two calls, from that of libraries."""

import importlib.metadata
import importlib.util
import json
import sys
import sysconfig
from functools import cache
from pathlib import Path

PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_ALWAYS_LIBRARIES = {"frametune", "numpy", "pandas", "polars", "scipy", "sklearn"}


def is_own_module(name: object) -> bool:
    """Whether the module of this name is the user's. It is not imported to find out."""
    package = str(name).partition(".")[0]
    if name is None or package in _ALWAYS_LIBRARIES:
        return False
    if package in ("__main__", ""):
        return True
    if package in sys.modules:
        names = getattr(sys.modules[package], "__dict__", {})
        places = [names.get("__file__"), *(names.get("__path__") or ())]
    else:
        spec = importlib.util.find_spec(package)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    place = next((place for place in places if place and place not in ("built-in", "frozen")), None)
    return _is_own_file(place) if place else package not in sys.stdlib_module_names


@cache
def _is_own_file(place: str) -> bool:
    file = Path(place)
    for folder in file.parents:
        if folder.name in PACKAGE_FOLDERS:
            return _is_installed_from_source(folder, file.relative_to(folder).parts[0])
    standard = Path(sysconfig.get_path("stdlib"))
    return {standard, standard.with_name("DLLs")}.isdisjoint(file.parents)


def _is_installed_from_source(folder: Path, top: str) -> bool:
    """From a folder or a repository. Conda's packages name the folder that they were built in."""
    return any(
        {"dir_info", "vcs_info"} & json.loads(each.read_text("direct_url.json") or "{}").keys()
        and (each.read_text("INSTALLER") or "").strip() != "conda"
        and any(file.parts[0] == top for file in each.files or ())
        for each in importlib.metadata.distributions(path=[str(folder)])
    )
