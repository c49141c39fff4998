"""The package's exceptions."""


class AutoPUError(Exception):
    """A failure that the message explains in full. The command exits with status 1."""


class InputError(AutoPUError, ValueError):
    """Bad input or usage. The message names the cause and the cure; the exit status is 2."""


class ImpossibleFit(AutoPUError, ValueError):
    """A learner cannot be fitted on these rows, such as with fewer rows than neighbours."""
