import pytest

from autopu_optuna import InputError
from autopu_optuna.tables import Schema, read_dataset, read_rows


@pytest.fixture
def write(tmp_path):
    def write(*weights):
        rows = [f"{weight},{row * 0.3},{row % 2}" for row, weight in enumerate(weights)]
        (path := tmp_path / "table.csv").write_text("\n".join(["weight,size,label", *rows]))
        return path

    return write


@pytest.fixture
def schema(write):
    fitted = read_dataset(write("5 kg", "7 kg", "6 kg", "5 kg"), label="label").schema
    return Schema.from_json(fitted.to_json())


def test_another_unit_than_the_fitted_one_is_refused(write, schema):
    with pytest.raises(InputError, match="is in 'g', but was in 'kg'"):
        read_rows(write("5000 g", "7000 g"), schema)


@pytest.mark.parametrize(
    ("weights", "warning"),
    [(("5 KG", "7 KG"), None), (("5", "7"), "check the scale"), (("", ""), "without any value")],
)
def test_a_column_that_may_have_changed_draws_a_warning(write, schema, weights, warning):
    found = read_rows(write(*weights), schema).warnings
    assert [warning in line for line in found] == ([True] if warning else [])


def test_percentages_beside_bare_numbers_are_asked_about(write):
    with pytest.raises(InputError, match="no % sign"):
        read_dataset(write("5%", "7", "12%", "30"), label="label")
