import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from autopu_optuna.data.task import Task
from autopu_optuna.features.encoder_state import encoder_from_state, encoder_to_state
from autopu_optuna.features.encoders import Encoding, fit_encoder
from autopu_optuna.features.numbers import Numbers, Part
from autopu_optuna.metrics.scores import auc
from autopu_optuna.tables import Dataset, rows_of
from tests.made_up import claims

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ENCODINGS = st.builds(Encoding, *[st.booleans()] * 5)
FRAME, KNOWN, _ = claims(rows=400)
TABLE = Dataset.from_arrays(FRAME, KNOWN)


def fitted(table, encoding=Encoding()):  # noqa: B008 - it is frozen
    return fit_encoder(Task.of(table), encoding, 300, seed=0)


def numbers_of(X):
    return X if isinstance(X, np.ndarray) else X.times(np.cos(np.arange(X.shape[1])))


@given(ENCODINGS, st.lists(st.integers(0, 399), min_size=1, max_size=9))
def test_a_stored_encoder_gives_a_row_the_same_inputs_in_any_company(encoding, rows):
    encoder, _ = fitted(TABLE.take(np.arange(300)), encoding)
    expected = numbers_of(encoder.encode(TABLE.values, TABLE.contents))[rows]
    stored = encoder_from_state(encoder_to_state(encoder), TABLE.schema)
    new = rows_of(TABLE.schema, FRAME.iloc[rows])
    found = stored.encode(new.values, new.contents)
    assert found.shape == (len(rows), encoder.width)
    np.testing.assert_allclose(numbers_of(found), expected, atol=1e-9)


@pytest.mark.parametrize("grouped", [False, True])
def test_no_training_input_gives_its_own_rows_label_away(grouped):
    rng = np.random.default_rng(0)
    codes = rng.integers(1_000, size=3_000)
    notes = [f"call about w{code} and w{rng.integers(2_000)}" for code in codes]
    X = pd.DataFrame({"a": codes, "b": rng.integers(50, size=3_000), "note": notes})
    s = rng.random(1_000)[codes] < 0.3 if grouped else rng.random(3_000) < 0.3
    table = Dataset.from_arrays(
        X, s, codes if grouped else None, categorical=["a", "b"], text="note"
    )
    encoder, own = fitted(table, Encoding(pairs=True))
    as_new_rows = encoder.encode(table.values, table.contents)
    assert max(auc(s, column) for column in own.T) < 0.56
    assert max(auc(s, column) for column in as_new_rows.T) > 0.8


def test_the_parts_of_a_date_and_a_gap():
    days = pd.to_datetime(["2024-02-29 06:00", "1969-12-31 18:00"] * 3 + [None] * 5)
    table = Dataset.from_arrays(pd.DataFrame({"when": days}), np.arange(11) < 3)
    numbers = Numbers.fit(Task.of(table), 300)
    inputs = numbers.encode(table.values) * numbers.preparer.scales + numbers.preparer.means
    by_part = dict(zip(numbers.parts, inputs.round(6).T.tolist(), strict=True))
    parts = (Part.MONTH, Part.DAY, Part.WEEKDAY, Part.HOUR)
    assert [by_part[part][:2] for part in parts] == [[1, 11], [28, 30], [3, 2], [6, 18]]
    assert by_part[Part.GAP] == [0] * 6 + [1] * 5


def test_a_new_category_is_known_by_its_words():
    encoder, _ = fitted(TABLE)
    titles = ["night roofer of the east", "night tailor of the east"]
    new = rows_of(TABLE.schema, FRAME.iloc[[0, 0]].assign(trade=titles))
    first, second = encoder.encode(new.values, new.contents)
    assert (first != second).any()


def test_a_sparse_matrix_stays_sparse():
    X = sparse.random_array((200, 10**6), density=2e-5, rng=0, format="csr")
    X = sparse.hstack([X, sparse.random_array((200, 5), density=0.5, rng=0)])
    table = Dataset.from_bytes(Dataset.from_arrays(X, np.arange(200) < 50).to_bytes())
    assert (table.contents[0] != X).nnz == 0
    for encoding in (Encoding(), Encoding(sparse=True)):
        assert 5 <= fitted(table, encoding)[1].shape[1] < 50


def test_damaged_arrays_are_refused():
    state = encoder_to_state(fitted(TABLE)[0])
    for name in ("levels0/rows", "terms0/scales", "terms0/telling", "dense/means"):
        with pytest.raises((ValueError, LookupError)):
            encoder_from_state(state | {name: state[name][:-1]}, TABLE.schema)


@pytest.mark.parametrize("texts", [("", "Win  a\tPRIZE, win it", "a", "中奖 Straße"), ("",)])
def test_runs_of_letters_are_those_of_the_whole_text(texts):
    from autopu_optuna.features.terms import _counts, _hashed

    whole = _hashed([t.casefold() for t in texts], analyzer="char_wb", ngram_range=(2, 4))
    assert (_counts(texts, True) != whole).nnz == 0
