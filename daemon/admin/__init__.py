"""The daemon and the store as a whole: status, backups, doctor and migration."""
