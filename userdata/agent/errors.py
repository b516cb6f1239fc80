class AgentError(Exception):
    """The work failed. The message is one line, with the cause and where possible the remedy."""


class Unsupported(AgentError):
    """This host cannot do it, which is no fault."""


class BadUsage(AgentError):
    """The command was wrong, and nothing was changed."""
