"""What the process runs on: workers, the scheduler, live settings and systemd."""
