import pkgutil
import subprocess
import sys

import frametune as ft


def test_importing_loads_only_polars():
    code = "import sys, frametune; print(*{'altair', 'duckdb', 'numpy', 'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""


def test_every_public_name_exists_and_is_documented():
    assert [name for name in ft.__all__ if not getattr(ft, name).__doc__] == []


def test_no_module_hides_a_function():
    assert {module.name for module in pkgutil.iter_modules(ft.__path__)} & set(ft.__all__) == {"plot"}
