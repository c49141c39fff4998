"""The worker that planned a study's last batch."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("autopu_queue", sa.Column("planner", sa.BigInteger))
