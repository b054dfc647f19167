"""What each command does, a module each, so that a command imports only what it needs."""
