"""The one exception that stands for a fault in the user's input or request."""


class PeerscopeError(Exception):
    """The message names the cause; the command line prints it and exits with status 2."""
