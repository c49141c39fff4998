from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from autopu_optuna.data.task import Task
from autopu_optuna.features.encoder_state import encoder_from_state, encoder_to_state
from autopu_optuna.features.encoders import Encoding, fit_encoder
from autopu_optuna.features.numbers import Part
from autopu_optuna.features.shape import Shape
from autopu_optuna.features.terms import _counts
from autopu_optuna.metrics.scores import auc
from autopu_optuna.tables import Dataset, Schema, rows_of
from autopu_optuna.tables.contents import references
from autopu_optuna.tables.schema import Column
from autopu_optuna.tables.texts import TERM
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
    encoder, X = fitted(table)
    numbers = encoder.columns["numbers0"]
    inputs = X * numbers.preparer.scales + numbers.preparer.means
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


@pytest.mark.parametrize("encoding", [Encoding(), Encoding(sparse=True)])
def test_sparse_matrices_stand_beside_other_columns(encoding):
    matrices = [sparse.random_array((400, n), density=0.2, rng=n, format="csr") for n in (7, 12)]
    added = Column("a", "sparse", width=7), Column("b", "sparse", width=12)
    columns, given = (*TABLE.schema.columns, *added), (*TABLE.schema.given, "a", "b")
    schema = Schema.from_json(replace(TABLE.schema, columns=columns, given=given).to_json())
    values = np.column_stack([TABLE.values, *[references(np.arange(400))] * 2])
    contents = {**TABLE.contents, **dict(enumerate(matrices, start=len(TABLE.schema.columns)))}
    table = replace(TABLE, schema=schema, values=values, contents=contents)

    encoder, _ = fitted(table, encoding)
    stored = encoder_from_state(encoder_to_state(encoder), schema)
    assert stored.width - fitted(TABLE, encoding)[0].width == (19 if encoding.sparse else 23)
    found, expected = (numbers_of(each.encode(values, contents)) for each in (stored, encoder))
    np.testing.assert_array_equal(found, expected)
    assert Shape.of(table).counts["entries"] == sum(matrix.nnz for matrix in matrices)


def test_a_stored_kind_of_column_that_is_unknown_is_refused():
    state = encoder_to_state(fitted(TABLE)[0]) | {"angles0/source": np.array(0)}
    with pytest.raises(ValueError, match="unknown parts"):
        encoder_from_state(state, TABLE.schema)


def test_damaged_arrays_are_refused():
    state = encoder_to_state(fitted(TABLE)[0])
    for name in ("categories0/rows", "terms0/scales", "terms0/telling", "table/means"):
        with pytest.raises((ValueError, LookupError)):
            encoder_from_state(state | {name: state[name][:-1]}, TABLE.schema)


@pytest.mark.parametrize("texts", [("", "Win  a\tPRIZE, win it", "a", "中奖 Straße"), ("",)])
def test_runs_of_letters_are_those_of_the_whole_text(texts):
    """Saved models know their terms by scikit-learn's hashes."""
    hasher = HashingVectorizer(binary=True, norm=None, alternate_sign=False, lowercase=False)
    folded = [text.casefold() for text in texts]
    words = hasher.set_params(analyzer=TERM.findall).transform(folded)
    runs = hasher.set_params(analyzer="char_wb", ngram_range=(2, 4)).transform(folded)
    assert (_counts(texts, False) != words).nnz == (_counts(texts, True) != runs).nnz == 0
