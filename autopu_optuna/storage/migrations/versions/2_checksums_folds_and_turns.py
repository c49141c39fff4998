"""Checksums; folds and refits as pieces of work; a study's turn and why it is refused."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("autopu_blobs", sa.Column("checksum", sa.LargeBinary))
    op.add_column("autopu_fits", sa.Column("checksum", sa.LargeBinary))
    op.create_index("autopu_fits_by_study", "autopu_fits", ["study_key", "id"])
    for column in (
        sa.Column("fold", sa.Integer, nullable=False, server_default="-1"),
        sa.Column("refit", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("due", sa.Double, nullable=False, server_default="0"),
        sa.Column("refusal", sa.Text),
    ):
        op.add_column("autopu_queue", column)
    _add_fold_to_the_key()
    for name, columns, rows in (
        ("autopu_queue_claimed", ["study_id"], sa.text("worker IS NOT NULL")),
        ("autopu_queue_turns", ["due", "study_id"], sa.text("number = -1")),
    ):
        op.create_index(name, "autopu_queue", columns, postgresql_where=rows, sqlite_where=rows)


def _add_fold_to_the_key() -> None:
    key = ["study_id", "number", "fold"]
    if op.get_bind().dialect.name == "postgresql":
        op.drop_constraint("autopu_queue_pkey", "autopu_queue")
        op.create_primary_key("autopu_queue_pkey", "autopu_queue", key)
        return
    # SQLite changes a key only by copying the table.
    old = sa.Table("autopu_queue", sa.MetaData(), autoload_with=op.get_bind())
    columns = [
        sa.Column(
            c.name,
            c.type,
            nullable=c.nullable,
            server_default=getattr(c.server_default, "arg", None),
        )
        for c in old.columns
    ]
    new = op.create_table("autopu_queue_new", *columns, sa.PrimaryKeyConstraint(*key))
    op.execute(new.insert().from_select(old.columns.keys(), old.select()))
    op.drop_table("autopu_queue")
    op.rename_table("autopu_queue_new", "autopu_queue")
