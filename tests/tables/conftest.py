import pytest

from autopu_optuna.tables import ReadOptions, read_dataset


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, label="label", **options):
        return read_dataset(save(content), label=label, **options)

    return read


@pytest.fixture
def read_column(read):
    """Read cells as the column x, beside a label and one plain feature."""

    def read_column(cells, separator="\t", **reading):
        rows = [("x", "other", "label"), *((c, i % 3, i % 2) for i, c in enumerate(cells))]
        text = "".join(separator.join(map(str, row)) + "\n" for row in rows)
        return read(text, reading=ReadOptions(**reading))

    return read_column
