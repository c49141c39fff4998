"""The package's exceptions, and how their messages name an option.

The library knows an option by one name, such as `date_order`. Each caller says how its users
write it: as a flag of the command, a key of an experiment file or an argument of the estimator.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar


class AutoPUError(Exception):
    """A failure that the message explains in full. The command exits with status 1."""


class InputError(AutoPUError, ValueError):
    """Bad input or usage. The message names the cause and the cure; the exit status is 2."""


class ImpossibleFit(AutoPUError, ValueError):
    """A learner cannot be fitted on these rows, such as with fewer rows than neighbours."""


_SPELLINGS: ContextVar[Mapping[str, str] | None] = ContextVar("spellings", default=None)


@contextmanager
def options_spelled(spellings: Mapping[str, str]) -> Iterator[None]:
    """Within the block, messages offer these options alone, and spell them so.

    Outside any such block, every option is offered as a flag of the command.
    """
    token = _SPELLINGS.set(spellings)
    try:
        yield
    finally:
        _SPELLINGS.reset(token)


def option(name: str) -> str:
    """An option's name as the caller's users write it."""
    spellings = _SPELLINGS.get()
    return "--" + name.replace("_", "-") if spellings is None else spellings.get(name, name)


def cure(name: str, advice: str, otherwise: str = "") -> str:
    """`advice` with the option in place of {}, or `otherwise` if the caller has no such option."""
    spellings = _SPELLINGS.get()
    is_offered = spellings is None or name in spellings
    return advice.replace("{}", option(name)) if is_offered else otherwise
