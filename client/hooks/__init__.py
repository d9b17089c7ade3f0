"""The program that coding agents run as a hook, and putting it into their settings."""
