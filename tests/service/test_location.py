import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna.errors import InputError
from autopu_optuna.service.location import locate


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_every_postgres_scheme_gets_the_installed_driver(scheme):
    assert locate(f"{scheme}://u:p@localhost/d").url.drivername == "postgresql+psycopg2"


def test_a_folder_a_file_and_a_url_name_the_same_database(tmp_path):
    file = tmp_path / "study.db"
    assert {locate(each).file for each in (tmp_path, str(file), f"sqlite:///{file}")} == {file}


@pytest.mark.parametrize("text", ["", "mysql://localhost/d", "sqlite://", "postgresql://h:port/d"])
def test_an_unusable_url_is_told_the_right_forms(text):
    with pytest.raises(InputError, match="give postgresql://USER"):
        locate(text)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://u:{}@localhost/d",
        "postgresql:///u:{}@localhost/d",
        "postgresql:/u:{}@localhost/d",
        "postgresql://u/x:{}@localhost/d",
        "postgresql://u:{}/d",
        "u:{}@localhost/d",
        "mysql://u:{}@localhost/d",
        "postgresql://localhost/d?password={}",
        "postgresql://localhost/d&password={}",
        "postgresql://localhost:5432/d?password=a@{}",
        "host=localhost password={}",
    ],
)
@given(middle=st.text(":/?#%{}& a", max_size=3))
def test_no_slip_in_a_url_shows_its_password(form, middle):
    try:
        location = locate(form.format(f"s3cr3t{middle}s3cr3t"))
        shown = f"{location} {location!r}"
    except InputError as error:
        shown = str(error)
    assert "s3cr3t" not in shown


def test_an_unescaped_at_sign_is_explained():
    with pytest.raises(InputError, match="%40"):
        locate("postgresql://u:a@b@localhost/d")
