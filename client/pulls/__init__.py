"""What `sessions pull` does on both machines: it carries questions and exports between two daemons, over ssh."""
