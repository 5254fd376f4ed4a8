"""Alembic's entry point. `apcp.store.schema.upgrade` supplies the connection and commits."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="apcp_version")
context.run_migrations()
