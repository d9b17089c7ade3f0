"""The commands, by feature. `command_table.py` says which module has each."""
