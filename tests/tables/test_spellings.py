from autopu_optuna.tables import Dataset


def test_a_full_stop_or_full_width_letters_make_no_new_category():
    cells = ["liver", "Liver.", "\uff4c\uff49\uff56\uff45\uff52", "gut", "n.d.", "gut"]
    found = Dataset.from_arrays([[cell] for cell in cells], [1, 0, 1, 0, 1, 0])
    assert found.schema.columns[0].categories == ("gut", "liver")


def test_a_category_is_shown_as_it_was_most_often_typed_and_stored_so():
    cells = ["brca1", "TP53", "BRCA1", "?", "BRCA1", "tp53"]
    typed = Dataset.from_arrays([[cell] for cell in cells], [1, 0] * 3)
    lower = Dataset.from_arrays([[cell.lower()] for cell in cells], [1, 0] * 3)
    assert Dataset.from_bytes(typed.to_bytes()).schema.columns[0].spellings == ("BRCA1", "TP53")
    assert typed.digests() == lower.digests()
