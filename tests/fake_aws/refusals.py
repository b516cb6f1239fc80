"""Asserts that an error is fit to show a user."""

import re
from contextlib import contextmanager

import pytest

from benchlab.errors import BenchlabError


@contextmanager
def refused(cause, remedy="", kind=BenchlabError):
    """Exactly this kind of error, with the cause on one line and any remedy on a second."""
    with pytest.raises(BenchlabError) as caught:
        yield
    assert caught.type is kind, caught.value
    first, *rest = str(caught.value).splitlines()
    assert re.search(cause, first), caught.value
    assert len(rest) <= 1, caught.value
    assert re.search(remedy, "".join(rest)), caught.value
