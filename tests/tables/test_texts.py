import time
import uuid

import numpy as np
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.tables import Dataset, rows_of
from autopu_optuna.tables.texts import TERM, are_free_text
from tests.made_up import WORDS, claims

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FRAME, KNOWN, _ = claims(rows=200)
RNG = np.random.default_rng(0)


def kind_of(cells, name="extra", **roles):
    schema = Dataset.from_arrays(FRAME[["amount"]].assign(**{name: cells}), KNOWN, **roles).schema
    return next((column.kind for column in schema.columns if column.name == name), None)


@pytest.mark.parametrize(
    "cells",
    [
        [f"claim number {row} of the north office" for row in range(200)],
        [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(200)],
        [f"{WORDS[row % 20].title()} {WORDS[row // 20].title()}" for row in range(200)],
        [f"ENSG{row:011d}" for row in range(200)],
        [f"{WORDS[row % 20]}.{WORDS[row // 20]}@mail.org" for row in range(200)],
        [f"/scans/{WORDS[row % 20]}/{WORDS[row // 20]}.png" for row in range(200)],
        ["-".join(map("".join, RNG.choice([*"abcdefgh"], (3, 4)))) for _ in range(200)],
    ],
)
def test_ids_are_no_text_unless_the_user_says_so(cells):
    assert (kind_of(cells), kind_of(cells, text="extra")) == (None, "text")


def test_sentences_are_text_in_any_script_unless_named_as_an_id():
    chinese = ["".join(map(chr, RNG.integers(0x4E00, 0x4E40, 12))) for _ in range(200)]
    assert [kind_of(FRAME.note), kind_of(chinese)] == ["text", "text"]
    assert kind_of(FRAME.note, "case_id") is None
    assert kind_of(FRAME.note, categorical="extra") == "category"


def test_texts_are_stored_and_enter_the_digests():
    table = Dataset.from_arrays(FRAME, KNOWN)
    assert Dataset.from_bytes(table.to_bytes()).digests() == table.digests()
    other = Dataset.from_arrays(FRAME.assign(note=FRAME.note + " too"), KNOWN)
    assert other.digests() != table.digests()
    assert other.without_contents().digests() == table.without_contents().digests()
    assert len(table.take([3, 3, 7]).compacted().contents[0]) == 2


def test_a_word_that_gives_the_label_away_draws_the_warning():
    notes = FRAME.note + np.where(KNOWN, " (Confirmed)", "")
    warnings = Dataset.from_arrays(FRAME.assign(note=notes), KNOWN).warnings
    assert [w for w in warnings if "give the label away" in w and "'note'" in w]
    assert not [w for w in Dataset.from_arrays(FRAME, KNOWN).warnings if "label away" in w]


def test_new_rows_must_have_the_text():
    schema = Dataset.from_arrays(FRAME, KNOWN).schema
    with pytest.raises(InputError, match="lacks 1 column that the model needs: 'note'"):
        rows_of(schema, FRAME.drop(columns="note"))


def test_a_column_is_not_both_text_and_categories():
    with pytest.raises(InputError, match="cannot be text"):
        Dataset.from_arrays(FRAME, KNOWN, text="note", categorical="note")


@pytest.mark.parametrize(
    "words",
    [
        "किताब पानी दुनिया लोगों खाना दिल्ली गाड़ी रास्ता बारिश खेती किसान मौसम पैसे",
        "நீர் வீடு பள்ளி மழை காடு நாய் பூனை சோறு பால் கோடை மாலை காலை தோழி",
        "дом вода школа дождь лес пёс кот рис поле лето вечер утро друг",
    ],
)
def test_words_keep_their_vowel_signs(words):
    assert TERM.findall(words) == words.split()
    assert kind_of([" ".join(RNG.choice(words.split(), 5)) for _ in range(200)]) == "text"


def test_unspaced_scripts_are_cut_into_characters_even_after_a_digit():
    assert TERM.findall("100元中奖 ok_1! รางวัล") == [
        "100",
        *"元中奖",
        "ok_1",
        "!",
        *"ราง",
        "วั",
        "ล",
    ]


def test_a_list_of_tags_is_a_set():
    assert kind_of(FRAME.note.str.replace(" ", ";")) == "set"


def test_long_sequences_are_told_from_text_quickly():
    start = time.process_time()
    assert not are_free_text([f"ACGT {'ACGT' * 5_000}"] * 500)
    assert time.process_time() - start < 2


def test_a_text_draws_no_note_on_merged_spellings():
    notes = [FRAME.note[0].upper(), *FRAME.note[:-1]]
    assert "Merged" not in str(Dataset.from_arrays(FRAME.assign(note=notes), KNOWN).notes)


@pytest.mark.parametrize("name", ["note", "agent", "amount"])
def test_a_column_that_is_blank_in_all_new_rows_draws_a_warning(name):
    schema = Dataset.from_arrays(FRAME, KNOWN).schema
    with pytest.warns(UserWarning, match=f"without any value.*'{name}'"):
        rows_of(schema, FRAME.assign(**{name: None}))
