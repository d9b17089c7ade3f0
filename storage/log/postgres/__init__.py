"""The backend that keeps logs and their catalog in a PostgreSQL database, which any number of daemons share."""
