"""The database: one set of tables, queries and migrations for SQLite and PostgreSQL."""
