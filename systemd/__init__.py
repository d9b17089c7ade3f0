"""The systemd user units."""
