"""Alembic's entry point."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="registry_migration")
context.run_migrations()
