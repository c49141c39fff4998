import numpy as np
import pandas as pd
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.tables import ReadOptions, Schema, read_rows

TEXT = "gene,dose,site,label\n007,1.5,north,1\nSEPT2,2.5,south,0\n1e5,4,north,0\n"


def labelled_as(*marks):
    return "x,label\n" + "".join(f"{at},{mark}\n" for at, mark in enumerate(marks))


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame({"x": random.normal(size=60), "label": np.arange(60) % 3 // 2})


@pytest.mark.parametrize(
    "marks", [(1, 0), (1, -1), ("1.0", "0.0"), ("True", "false"), (1, ""), ("YES", ""), ("x", "?")]
)
def test_label_conventions(read, marks):
    assert read(labelled_as(*marks)).labelled.tolist() == [True, False]


def test_positive_names_several_values_in_any_spelling(read):
    dataset = read(labelled_as("Ill", "2.0", "1", ""), positive=["ill", "2"])
    assert dataset.labelled.tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (labelled_as(0, 0), {}, "no positives"),
        (labelled_as(1, 1), {}, "no unlabelled rows"),
        (labelled_as(1, 2), {}, "'2' in column 'label', row 3.*--positive"),
        (labelled_as("a", "b"), {"positive": ["a", "c"]}, "has no 'c'"),
        (TEXT, {"label": "lable"}, "Did you mean 'label'"),
        (TEXT, {"drop": ["weight"]}, "--drop: there is no column 'weight'"),
        (TEXT, {"id_column": "label"}, "is the label"),
        (TEXT, {"drop": ["gene", "dose", "site"]}, "No feature is left"),
        ("x,label,label\n1,1,0\n2,0,1\n", {}, "several columns"),
        ("x,g,label\n1,a,1\n2,a,0\n", {"group": "g"}, "--group"),
    ],
)
def test_bad_input(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    "option", [{"decimal": ";"}, {"date_order": "x"}, {"header": -1}, {"encoding": "hex"}]
)
def test_bad_reading_options(option):
    with pytest.raises(InputError):
        ReadOptions(**option)


def test_repeated_names_are_numbered(read):
    assert read("a,a,a (2),label\n1,2,3,1\n4,5,6,0\n").schema.names == ("a", "a (3)", "a (2)")


def test_groups_are_no_feature_and_blanks_stand_alone(read):
    dataset = read("x,who,label\n1,b,1\n2,a,0\n3,B,0\n4,,0\n5,,0\n", group="who")
    assert (dataset.schema.names, dataset.groups.tolist()) == (("x",), [0, 1, 0, 2, 3])


def test_ids_and_constants_are_left_out_and_ticks_are_kept(read, frame):
    rows = np.arange(60)
    frame = frame.assign(n=rows, name=[f"g{n}" for n in rows], PatientID=rows * 7, same=1, void="")
    frame = frame.assign(lipid=rows * 7, tick=np.where(rows % 2, "1", ""))
    dataset = read(frame.to_csv(index=False))
    assert dataset.schema.names == ("x", "lipid", "tick")
    assert "Left out as ids: 'n', 'PatientID'." in dataset.notes
    assert "Left out as ids (give free text to --text): 'name'." in dataset.notes
    assert not dataset.warnings


@pytest.mark.parametrize("spellings", [(5, 9), (9, 5), ("ill", "well"), (3.5, "")])
def test_a_column_that_gives_the_label_away_draws_a_warning(read, frame, spellings):
    frame["leak"] = [spellings[mark] for mark in frame["label"]]
    (warning,) = read(frame.to_csv(index=False)).warnings
    assert warning.endswith(": 'leak'.")


def test_notes_stay_short_for_a_wide_table(read, frame):
    constants = pd.DataFrame(1, frame.index, [f"c{n}" for n in range(500)])
    notes = read(frame.join(constants).to_csv(index=False)).notes
    assert "and 495 more" in " ".join(notes)
    assert len(" ".join(notes)) < 300


class TestNewRows:
    @pytest.fixture
    def rows(self, read, save):
        schema = read(TEXT, id_column="gene").schema
        return lambda text: read_rows(save(text, "new.csv"), schema)

    def test_columns_are_matched_by_name(self, rows):
        new = rows("extra,Site,gene,dose\n9,SOUTH,010,3\n")
        assert (new.ids, new.values.tolist(), new.warnings) == (("010",), [[3, 1]], ())

    def test_an_unseen_category_and_a_missing_id_are_warned_of(self, rows):
        new = rows("dose,site\n3,west\n")
        assert (new.ids, new.values.tolist()) == (None, [[3, -1]])
        assert "'gene'" in new.warnings[0]
        assert "'west'" in new.warnings[1]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("gene,doses,site\na,1,north\n", "needs: 'dose'. Did you mean 'doses'"),
            ("dose,dose,site\n1,2,north\n", "Several columns"),
            ("dose,site\nlow,north\nhigh,north\n", "row 2 is not a number"),
        ],
    )
    def test_columns_that_do_not_fit(self, rows, text, message):
        with pytest.raises(InputError, match=message):
            rows(text)

    @pytest.mark.parametrize("text", ["3,8\n", "0,3,8\n"])
    def test_without_a_header_the_label_column_may_be_absent(self, read, save, text):
        schema = read("1,2,5\n0,4,7\n", "1").schema
        assert read_rows(save(text), schema).values.tolist() == [[3, 8]]


def test_a_model_fitted_on_decimal_commas_does_not_guess_at_a_point(read, save):
    fitted = read("x\ty\tlabel\n1.234\t0,5\t1\n980\t1,5\t0\n")
    schema, new = Schema.from_json(fitted.schema.to_json()), save("x\ty\n2.500\t1\n", "new.tsv")
    with pytest.raises(InputError, match=r"'2\.500' in column 'x', row 2.*--decimal"):
        read_rows(new, schema)
    assert read_rows(new, schema, reading=ReadOptions(decimal=",")).values.tolist() == [[2500, 1]]


@pytest.mark.parametrize(("subjects", "warned"), [(100, True), (10, False)])
def test_a_column_that_may_name_subjects_suggests_a_group(read, subjects, warned):
    rows = "".join(f"P{row % subjects},{row / 7},{row // 7 % 2}\n" for row in range(400))
    assert ("--group" in " ".join(read("patient,x,label\n" + rows).warnings)) == warned
