import json
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna import AutoPUClassifier, InputError
from autopu_optuna.ensemble.model_file import load_model
from tests.made_up import blobs

pytestmark = pytest.mark.xdist_group("model file")
X, S, _ = blobs(rows=80, gap=1.2)


@pytest.fixture(scope="module")
def fitted():
    return AutoPUClassifier(n_trials=32).fit(X, S)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.autopu"
    AutoPUClassifier(n_trials=2).fit(X, S).save(path)
    return path


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if name == "model.json":
                change(header := json.loads(old.read(name)))
            new.writestr(name, json.dumps(header) if name == "model.json" else old.read(name))
    return target


def test_a_loaded_model_predicts_exactly_as_before(fitted, tmp_path):
    fitted.save(tmp_path / "model.autopu")
    loaded = AutoPUClassifier.load(tmp_path / "model.autopu")
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))


def test_a_row_scores_the_same_alone_and_never_above_one(fitted):
    rows = np.vstack([X[:5], np.full(4, 1e200), np.full(4, np.nan)])
    together = fitted.predict_proba(rows)
    alone = np.vstack([fitted.predict_proba(row[None]) for row in rows])
    np.testing.assert_allclose(alone, together, atol=1e-9)
    assert ((together >= 0) & (together <= 1)).all()


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7), st.booleans())
def test_a_damaged_file_is_refused_or_predicts_the_same(small, place, bit, truncate):
    content = bytearray(small.read_bytes())
    content[at := int(place * len(content))] ^= 1 << bit
    (damaged := small.with_name("damaged")).write_bytes(content[:at] if truncate else content)
    try:
        outcome = load_model(damaged).probability(X).tolist()
    except InputError as refusal:
        outcome = str(refusal)
    assert "damaged" in outcome or outcome == load_model(small).probability(X).tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(format=4), "altered has a newer format: upgrade"),
        (lambda header: header.update(format=np.nan), "damaged"),
        (lambda header: header.update(threshold=7), "damaged"),
        (lambda header: header.update(calibrated=False), "damaged"),
        (lambda header: header["branches"][0].update(weights=[]), "damaged"),
        (lambda header: header["branches"][0]["predictors"][0].update(kind="os.system"), "unknown"),
    ],
)
def test_an_altered_description_is_refused(small, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load_model(rewritten(small, tmp_path / "altered", change))


@pytest.mark.parametrize(("field", "value"), [("gamma", "-1.0"), ("activation", '"odd"')])
def test_a_bad_setting_of_a_learner_is_called_damage(fitted, tmp_path, field, value):
    def change(header):
        text, count = re.subn(rf'"{field}": [^,}}]+', f'"{field}": {value}', json.dumps(header))
        assert count
        header.update(json.loads(text))

    fitted.save(tmp_path / "model.autopu")
    with pytest.raises(InputError, match=f"altered is damaged.*{field}"):
        load_model(rewritten(tmp_path / "model.autopu", tmp_path / "altered", change))
