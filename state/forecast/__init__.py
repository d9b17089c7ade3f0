"""What the timers and retention will do, if nothing else happens."""
