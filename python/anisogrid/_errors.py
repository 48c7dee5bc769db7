from typing import Any

from ._core import InputError


class BatchError(InputError):
    """Some of a call's volumes have failed, and the others have been done.

    Attributes:
        failures: the message for each file or sample that has failed, by its name.
        result: what the call would have returned for the others. In a list, a failed one is ``None``.
    """

    def __init__(self, failures: dict[str, str], result: Any) -> None:
        super().__init__(failures, result)
        self.failures = failures
        self.result = result

    def __str__(self) -> str:
        return "\n  ".join([f"{len(self.failures)} of the volumes failed:", *self.failures.values()])


class DataWarning(UserWarning):
    """What the command line prints as a warning, such as that a volume is unlike the training data."""
