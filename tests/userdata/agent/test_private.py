"""What a run may store of a reply that repeats what it was sent."""

import base64

import pytest

from agent.private import quote

RECIPE = {
    "run": "DB='Tr0ub!sek&3' ./server",
    "build": None,
    "script": None,
    "path": "/login?pw=my%40pathword",
    "body": '{"password":"open:sesame"}',
    "headers": [
        "X-Key: sek#9$ab!x",
        f"Authorization: Basic {base64.b64encode(b'me:hunter').decode()}",
    ],
    "options": {},
}


@pytest.mark.parametrize(
    ("body", "stored"),
    [
        ('{"error":"rate_limited","code":429}', '{"error":"rate_limited","code":429}'),
        ("Bad key sek#9$ab!x for Tr0ub!sek&3", "Bad key *** for ***"),
        ('{"got":"open:sesame"}', '{"got":"***:***"}'),
        ("No my@pathword or pathword here.", "No *** or *** here."),
        ("Who is me:hunter?", "Who is ***:***"),
        ("Your session is 9f8e7d6c", "Your session is ***"),
    ],
)
def test_only_ordinary_words_that_were_not_sent_are_kept(body, stored):
    assert quote(body, RECIPE) == stored


def test_nothing_is_kept_of_a_reply_to_a_script():
    assert quote("no such user as alice", RECIPE | {"script": "load.lua"}) == "***"
