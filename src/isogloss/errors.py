"""The exception for mistakes that a user can put right."""


class IsoglossError(ValueError):
    """Bad input or an impossible request. The message names the file, the row and the remedy where there are any."""
