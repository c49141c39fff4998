from pathlib import Path

import psycopg2
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna.errors import InputError
from autopu_optuna.storage.location import locate


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_every_postgres_scheme_gets_the_installed_driver(scheme):
    assert locate(f"{scheme}://u:p@localhost/d").url.drivername == "postgresql+psycopg2"


def test_a_folder_a_file_and_a_url_name_the_same_database(tmp_path):
    file = tmp_path / "study.db"
    assert {locate(each).file for each in (tmp_path, str(file), f"sqlite:///{file}")} == {file}


@pytest.mark.parametrize(
    "text", ["", "mysql://localhost/d", "sqlite://", "postgresql://h:port/d", "postgresql://h/d%00"]
)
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
        "postgresql://u:{}@a,b/d",
        "postgresql://u:{},b/d",
        "postgresql://a,b/u:{}@d",
        "postgresql://a,password={}/d",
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


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:p%40%2C@a:1,b:2/d?sslmode=require",
        "postgresql://a,b/d",
        "postgresql://a,[::1]:2/d",
        "postgresql://a:1,b",
        "postgresql://u@%2Fvar%2Frun%2Fmy%20db/d",
        "postgresql://%2Ftmp:5433/d",
        "postgresql://[::1]:5433/d",
    ],
)
def test_a_url_means_what_it_means_to_libpq(url):
    engine = sa.create_engine(locate(url).url)
    ours = engine.dialect.create_connect_args(engine.url)[1]
    assert {name: str(value) for name, value in ours.items()} == psycopg2.extensions.parse_dsn(url)


def test_one_port_stands_for_all_hosts():
    assert locate("postgresql:///d?host=a,b&port=1").url.query["port"] == "1,1"


@pytest.mark.parametrize(
    "folder", [r"C:\Users\a@b\out", "c:/Users/a@b/out", r"\\?\C:\a@b", "/data/12:00/a@b", "./a:b@c"]
)
def test_a_path_with_an_at_sign_is_no_url(folder):
    assert locate(folder).file == Path(folder, "study.db").absolute()
