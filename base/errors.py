"""The errors that users can mend. Each message says what is wrong, where, and what to do."""


class OcerlError(ValueError):
    """The base of every error that ocerl raises on purpose."""


class InputError(OcerlError):
    """An input breaks a stated assumption or format."""


class LimitError(OcerlError):
    """A job is past a stated limit of size or of floating-point range."""
