"""The command line: one module for each subcommand, listed in `main.COMMANDS`."""
