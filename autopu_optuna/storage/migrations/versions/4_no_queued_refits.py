"""Workers no longer fit the final model's members, so those leave the queue and the blobs."""

from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.execute("DELETE FROM autopu_queue WHERE refit AND number >= 0")
    op.execute("DELETE FROM autopu_blobs WHERE name LIKE 'refit %'")
    op.drop_column("autopu_queue", "refit")
