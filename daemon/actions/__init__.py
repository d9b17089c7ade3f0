"""Running the commands `on_idle`, `on_archive` and `on_problem`."""
