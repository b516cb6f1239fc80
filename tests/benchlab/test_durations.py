import pytest

from benchlab.durations import parse_seconds


@pytest.mark.parametrize("text", ["90m", "1h30m", "1.5h", "90 min", " 1 Hour 30 Minutes ", "5400s"])
def test_spellings_of_one_time(text):
    assert parse_seconds(text) == 5400


@pytest.mark.parametrize("text", ["", "60", "1h30", "-5s", "1,5h", "2 weeks", "s", "1e3s"])
def test_what_is_ambiguous_is_refused(text):
    with pytest.raises(ValueError, match="Give a unit"):
        parse_seconds(text)
