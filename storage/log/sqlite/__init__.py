"""The backend that keeps every log in one SQLite file."""
