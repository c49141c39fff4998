"""The database: studies, projects and checks, on SQLite or PostgreSQL."""
