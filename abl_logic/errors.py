"""Every error that a user can cause."""


class AblError(Exception):
    """The base of all our errors. Its message is complete without a traceback."""


class KnowledgeError(AblError):
    """A mistake in a knowledge base."""


class MissingFileError(KnowledgeError, FileNotFoundError):
    """A knowledge base's file is not there."""


class InputError(AblError, ValueError):
    """A mistake in data, a tensor, a path or an option."""


class UnsupportedError(InputError, NotImplementedError):
    """A model lacks a method, or a cost is not one of ours. ABLkit's scripts catch the second base."""


class BudgetError(AblError):
    """An exact answer needs more time or memory than it is allowed."""


class SetupError(AblError, ImportError):
    """A program or optional package is not installed."""
