"""The built-in monitoring's scripts, with their arguments and output."""
