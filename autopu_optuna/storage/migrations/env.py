"""What Alembic runs to migrate."""

from alembic import context

from autopu_optuna.storage.migrations import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
