"""The errors that users are meant to read. Each message names the cause and the mend."""


class OutcropError(Exception):
    """Something failed that was asked for properly. The command line exits with 1."""


class InputError(OutcropError, ValueError):
    """An argument, option or file is wrong. The command line exits with 2."""


class WorldError(InputError):
    """A world's own code failed. The message gives its file and line."""


class FieldWarning(UserWarning):
    """A field gave NaN or infinity. Warned once for each world."""
