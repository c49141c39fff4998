from autopu_optuna.tables import Dataset


def test_a_full_stop_or_full_width_letters_make_no_new_category():
    cells = ["liver", "Liver.", "\uff4c\uff49\uff56\uff45\uff52", "gut", "n.d.", "gut"]
    found = Dataset.from_arrays([[cell] for cell in cells], [1, 0, 1, 0, 1, 0])
    assert found.schema.columns[0].categories == ("gut", "liver")
