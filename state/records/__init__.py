"""What is decided and open in a session, and the brief that passes it on."""
