"""The one exception that the command line shows without a traceback."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names it and says what to change."""
