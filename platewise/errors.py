"""The errors that a user can cause."""


class PlatewiseError(Exception):
    """Something that the user can put right. The message says what, and how."""


class InputError(PlatewiseError, ValueError):
    """A request or a file was wrong. Servers answer it with 400 or INVALID_ARGUMENT."""
