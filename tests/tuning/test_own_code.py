"""A run continues while the user's code is as it was, however that code is reached, and not after an edit."""

import importlib
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import frametune as ft
from frametune.tuning.models.reach import follow, identify
from tests.tuning.tables import as_first_release, numbers, tune

pytestmark = pytest.mark.filterwarnings("error::frametune.FrametuneWarning")

HELPERS = """
POWER = {power}
def shape(x): return x ** {power}
def unrelated(): return {unrelated}
"""
PRELUDE = """
import collections, contextlib, dataclasses, enum, functools, importlib, logging, threading, typing
import numpy as np, polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer
import frametune as ft
import helpers, helpers as h, kit.sub
class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None): return self
"""
ROUTES = {
    "attribute": "def it(x): return helpers.shape(x)",
    "constant": "def it(x): return x ** h.POWER",
    "package": "it = lambda x: kit.sub.shape(x)",
    "inner import": "def it(x):\n import kit.late\n return kit.late.shape(x)",
    "inner import as": "def it(x):\n import kit.late as k\n return [k.shape(v) for v in x]",
    "inner from": "def it(x):\n from kit.late import np, shape as s\n return s(x)",
    "relative import": "it = kit.sub.relative",
    "dict": "STEPS = {'a': [helpers.shape]}\ndef it(x): return STEPS['a'][0](x)",
    "default": "def it(x, f=helpers.shape): return f(x)",
    "wraps": "def d(f):\n @functools.wraps(f)\n def w(x): return f(x)\n return w\nit = d(helpers.shape)",
    "wraps a library's": "@functools.wraps(np.log)\ndef it(x): return helpers.shape(x)",
    "lru_cache": "it = functools.lru_cache(helpers.shape)",
    "vectorize": "v = np.vectorize(helpers.shape)\ndef it(x): return v(x)",
    "partial": "it = functools.partial(helpers.shape)",
    "singledispatch": "it = functools.singledispatch(lambda x: x)\nit.register(int, helpers.shape)",
    "contextmanager": "@contextlib.contextmanager\ndef c(): yield h.POWER\ndef it(x): return c()",
    "method": "class A(Step):\n def transform(self, X): return helpers.shape(X)\nit = A()",
    "class attribute": "class A(Step):\n power = h.POWER\nit = A()",
    "default of a class": "class A(Step):\n def __init__(self, p=h.POWER): self.p = p\nit = A()",
    "property": "class A(Step):\n @property\n def p(self): return h.POWER\nit = A()",
    "static method": "class A:\n @staticmethod\n def f(x): return h.shape(x)\ndef it(x): return A.f(x)",
    "class method": "class A:\n @classmethod\n def f(cls, x): return h.shape(x)\nit = A.f",
    "base": "class A(Step):\n def f(self): return h.POWER\nclass B(A):\n def f(self): return super().f()\nit = B()",
    "instance": "class A:\n def __init__(self, p): self.p = p\n def __repr__(self): return 'A'\nit = A(h.POWER)",
    "dataclass": "@dataclasses.dataclass(slots=True)\nclass A:\n f: object\nit = A(h.shape)",
    "named tuple": "class A(typing.NamedTuple):\n p: int\nC = A(h.POWER)\ndef it(x): return x ** C.p",
    "enum": "class A(enum.Enum):\n P = h.POWER\ndef it(x): return x ** A.P.value",
    "query": "P = h.POWER\ndef it(x): return x.query('a > @P')",
    "eval of pandas": "def it(x): return x.eval('a ** @h.POWER')",
    "accessor": "import pandas as pd\nclass A:\n def f(self): return h.POWER\n"
    "pd.api.extensions.register_series_accessor('own')(A)\ndef it(x): return x.dropna().own.f()",
    "namespace": "class A:\n def f(self): return h.POWER\npl.api.register_expr_namespace('own')(A)\n"
    "def it(x): return pl.all().own.f()",
    "partialmethod": "class A(Step):\n def g(self, p): return p\n f = functools.partialmethod(g, h.POWER)\nit = A()",
    "set_output": "it = FunctionTransformer().set_output(transform='pandas' if h.POWER == 1 else 'polars')",
    "bound method": "class A:\n def f(self, x): return h.shape(x)\nit = A().f",
    "cycle": "def a(x): return it(x) + h.shape(x)\ndef it(x):\n def inner(): return a(x)\n return inner()",
    "array": "W = np.arange(500) * h.POWER\nclass A(Step):\n def f(self): return np.add(W, 1)\nit = A()",
    "table of a class": "class A(Step):\n w = pl.DataFrame([h.POWER])\n def f(self): return self.w\nit = A()",
    "fitted": "class A(Step):\n def fit(self, p): self.p = p\nM = A()\nM.fit(h.POWER)\ndef it(x): return M.p",
    "library's method": "W = pl.Series([h.POWER]).to_pandas()\ndef it(x): return W.add(x)",
}
WHOLE_MODULE = {
    "getattr": "def it(x, name='shape'): return getattr(helpers, name)(x)",
    "argument": "it = functools.partial(lambda m, x: m.shape(x), helpers)",
}
STATEFUL = """
FITS, CALLS, COUNT, LOG, LOCK = [], {'n': 0}, 0, logging.getLogger('own'), threading.Lock()
class Tally:
    def __init__(self): self.n = 0
    def hit(self): self.n += 1
TALLY = Tally()
def count(x):
    global COUNT
    COUNT += 1
    return x
class A(Step):
    made, seen = 0, []
    def transform(self, X):
        with LOCK:
            FITS.append(self)
            CALLS['n'] += 1
            type(self).made += 1
            self.seen.append(1)
            TALLY.hit()
        LOG.info('%s', {'a', 'b', 'c'})
        return helpers.shape(count(X.to_numpy()))
it = A()
also = FunctionTransformer(count)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes the user's files and imports them afresh."""

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] in ("helpers", "kit", "script")]:
            del sys.modules[name]

    def load(source, power=1, unrelated=0, folder="project", lines=""):
        root, helpers = tmp_path / folder, lines + HELPERS.format(power=power, unrelated=unrelated)
        (root / "kit").mkdir(parents=True, exist_ok=True)
        files = {
            "helpers": helpers,
            "kit/__init__": "",
            "kit/sub": helpers + "def relative(x):\n from . import late\n return late.shape(x)",
            "kit/late": helpers + "import numpy as np",
            "script": lines + PRELUDE + source,
        }
        for name, text in files.items():
            (root / f"{name}.py").write_text(text)
        forget()
        monkeypatch.syspath_prepend(root)
        return importlib.import_module("script")

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield load
    forget()


def pipe(step):
    return make_pipeline(FunctionTransformer(step) if callable(step) else step, Ridge())


def run(model, db, **options):
    return tune(model, numbers(folds=2).to_pandas(), db=db, **options)


@pytest.mark.parametrize("route", [*ROUTES, *WHOLE_MODULE])
def test_an_edit_is_seen_however_the_code_is_reached(route, project):
    source = {**ROUTES, **WHOLE_MODULE}[route]
    first = follow(project(source).it)
    assert not first.doubts
    alike = project(source, unrelated=route in ROUTES or 0, folder="moved", lines="# A comment\n\n")
    assert follow(alike.it).digests == first.digests
    assert follow(project(source, power=3).it).digests != first.digests


@pytest.mark.parametrize("place", ["model", "candidate 1", "definition of the metric 'own'"])
def test_an_edited_helper_is_refused_by_name(place, project, db):
    def again(**edits):
        it = project(ROUTES["attribute"], **edits).it
        own = ft.Metric("own", lambda truth, estimate, weight: it(truth - estimate).abs().mean(), better="lower")
        options = {"model": {}, "candidate 1": {"grid": {"functiontransformer__func": [it]}}}.get(place)
        return run(pipe(it if place == "model" else np.abs), db, **({"metrics": own} if options is None else options))

    first = again()
    assert again(unrelated=1).metrics()["mean"].equals(first.metrics()["mean"])
    with pytest.raises(ft.FrametuneError, match=rf"another {place} \('helpers.shape' changed\).*'replace'"):
        again(power=3)


def test_a_loaded_run_computes_an_edited_metric_anew(project, db):
    source = "it = ft.Metric('own', lambda y, estimate, weight: helpers.shape(y.max()), better='lower')"
    done = run(Ridge(), db, metrics=project(source).it)
    tops = numbers(folds=2).group_by("fold").max()["y"]
    assert done.metrics(project(source).it)["mean"].item() == pytest.approx(tops.mean())
    assert done.metrics(project(source, power=3).it)["mean"].item() == pytest.approx((tops**3).mean())


def test_an_earlier_version_of_a_grid_value_does_not_win_in_silence(project, db):
    def again(function, name, alpha=1):
        return run(pipe(np.abs), db, name=name, grid={"functiontransformer__func": [function], "ridge__alpha": [alpha]})

    again(project("it = h.shape").it, "named")
    again(project("it = h.shape").it, "named", alpha=2)
    with pytest.raises(ft.FrametuneError, match=r"'helpers\.shape' changed"):
        again(project("it = h.shape", power=3).it, "named")
    again(lambda x: x, "unnamed")
    with pytest.warns(ft.FrametuneWarning, match="candidate 1 of an earlier grid can still win"):
        again(lambda x: x**3, "unnamed")


def test_library_functions_of_one_name_differ(db):
    assert len({identify(each) for each in [np.log, math.log, np.emath.log, np.max, max]}) == 5
    data = numbers(folds=2).to_pandas()
    grid = {"functiontransformer__func": [np.sqrt, np.vectorize(math.sin), np.vectorize(np.cos), np.emath.sqrt]}
    data[["a", "b", "c"]] = data[["a", "b", "c"]].abs()
    assert tune(pipe(np.abs), data, grid=grid).metrics().height == 4
    tune(pipe(np.sqrt), data, db=db)
    with pytest.raises(ft.FrametuneError, match="another model"):
        tune(pipe(np.emath.sqrt), data, db=db)


@pytest.mark.parametrize("library", ["lightgbm.LGBMRegressor", "xgboost.XGBRegressor"])
def test_an_edited_objective_of_a_booster_is_refused(library, project, db):
    module, name = library.split(".")
    booster = getattr(pytest.importorskip(module), name)
    source = "def it(y, p): return (p - y) * helpers.POWER, np.ones(len(y))"
    for _ in range(2):
        run(booster(objective=project(source).it, n_estimators=2, n_jobs=1), db)
    with pytest.raises(ft.FrametuneError, match=r"'helpers\.POWER' changed"):
        run(booster(objective=project(source, power=3).it, n_estimators=2, n_jobs=1), db)


def test_counters_and_loggers_are_no_edits(project, db):
    script = project(STATEFUL)
    model = make_pipeline(script.also, script.it, Ridge())
    run(model, db)
    fits = len(script.FITS)
    run(model, db)
    assert len(script.FITS) == fits > 0


@pytest.mark.parametrize(
    ("source", "doubt"),
    [
        ("def it(x): return eval('x')", "script.it uses eval"),
        ("def it(x): return importlib.import_module('help' + 'ers').shape(x)", "script.it uses import_module"),
        ("def it(x):\n with open(__file__) as f: return x * bool(f.read())", "script.it uses open"),
        ("def it(x): return x if len(x) else pl.read_csv('a.csv')", "script.it uses read_csv"),
        ("C = {}\ndef it(x):\n if 1 not in C: C[1] = 2\n return x * C[1]", "changes and reads C"),
        ("S = threading.local()\ndef it(x): return x * bool(S)", "script.S holds a _local"),
    ],
)
def test_what_cannot_be_followed_is_named_when_a_run_continues(source, doubt, project, db):
    model = pipe(project(source).it)
    run(model, db)
    with pytest.warns(ft.FrametuneWarning, match=f"{doubt}.*if_exists='replace'"):
        run(model, db)


@pytest.mark.parametrize(
    ("origin", "followed"), [({"dir_info": {}}, True), ({"vcs_info": {}}, True), ({"archive_info": {}}, False)]
)
def test_a_package_installed_from_source_is_the_users_own(origin, followed, project, tmp_path):
    record = tmp_path / "site-packages" / "kit-1.dist-info"
    record.mkdir(parents=True)
    (record / "direct_url.json").write_text(json.dumps(origin))
    (record / "RECORD").write_text("kit/__init__.py,,\n")
    one, other = (identify(project("", power, folder="site-packages").kit.sub.shape) for power in (1, 3))
    assert (one != other) == followed


def test_another_process_agrees(project, tmp_path):
    source = STATEFUL + "NAMES = {'a', 'b', 'c', 'd'}\nit = [it, lambda x: x in NAMES or x in {'e', 'f', 'g'}]"
    here = identify(project(source).it)
    code = "import script; from frametune.tuning.models.reach import identify; print(identify(script.it))"
    paths = os.pathsep.join(map(str, [tmp_path / "project", Path(__file__).parents[2]]))
    env = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": paths}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == here


@pytest.mark.parametrize(
    "source",
    [
        "it = np.tanh",
        "from helpers import shape\ndef it(x): return np.tanh(shape(x))",
        "@dataclasses.dataclass\nclass A:\n k: int = 2\n def __call__(self, x): return np.tanh(x * self.k)\nit = A()",
    ],
    ids=["library", "by name", "class"],
)
def test_a_run_that_the_first_release_followed_wholly_continues(source, project, db):
    def again():
        return run(pipe(it := project(source).it), db, grid={"functiontransformer__func": [it, np.abs]})

    first = again().metrics()
    as_first_release(db)
    assert again().metrics().equals(first)


@pytest.mark.parametrize("route", ["attribute", "method", "wraps a library's"])
def test_a_run_that_it_followed_in_part_is_refused(route, project, db):
    run(pipe(project(ROUTES[route]).it), db)
    as_first_release(db)
    with pytest.raises(ft.FrametuneError, match=r"first release.*did not record.*helpers\.shape"):
        run(pipe(project(ROUTES[route]).it), db)
