"""The fault suite of the postgres store: three daemons on one database, with writers and subscribers on each."""
