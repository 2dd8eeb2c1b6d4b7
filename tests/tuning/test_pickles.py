"""Models that the first release pickled load, and say what they said then."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tuning.make_pickles import answers

FOLDER = Path(__file__).with_name("pickles") / "0.1.0"
EXPECTED = json.loads((FOLDER / "answers.json").read_text())


def check(name, model):
    found = answers(name, model)
    assert found.keys() == EXPECTED[name].keys()
    for key, values in EXPECTED[name].items():
        assert found[key] == (values if isinstance(values[0], str) else pytest.approx(values, abs=1e-12))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_model_predicts_the_same_also_when_pickled_again(name):
    model = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    check(name, model)
    check(name, pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize("file", ["linear.pickle", "fit_logistic.joblib"])
def test_it_loads_in_a_process_that_has_not_imported_frametune(file):
    name, library = file.split(".")
    script = f"import pickle, sys, {library}; pickle.dump({library}.load(open(sys.argv[1], 'rb')), sys.stdout.buffer)"
    done = subprocess.run([sys.executable, "-c", script, FOLDER / file], stdout=subprocess.PIPE, check=True)
    check(name, pickle.loads(done.stdout))
