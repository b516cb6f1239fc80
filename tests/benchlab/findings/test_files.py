"""The tls experiment's plan, and the rules for its trials."""

from types import SimpleNamespace

import pytest

from benchlab.experiments import load_experiment
from benchlab.runner.consent import describe_changes
from benchlab.seam import Lab
from tests.benchlab.made_up import answers, line, make_plan, probed

TLS = load_experiment("tls")
RATE = 1e9


@pytest.mark.parametrize(
    ("transport", "content", "sessions", "read", "reason"),
    [
        ("plain", "memory", 0, 0, None),
        ("tls", "memory", 0, 0.01, None),
        ("ktls", "disk", 256, 0.75, None),
        ("ktls", "memory", 0, 0, "kTLS fell back"),
        ("ktls", "memory", 255, 0, "kTLS fell back"),
        ("tls", "memory", 1, 0, "the kernel encrypted"),
        ("plain", "disk", 0, 0.4, "under 50% of the cold content"),
        ("plain", "memory", 0, 0.03, "over 2% of the content in memory"),
    ],
)
def test_counters_decide_whether_a_trial_was_what_it_is_called(
    transport, content, sessions, read, reason
):
    counters = {"disk_bytes_per_second": read * RATE, "disk_bytes": 5 * read * RATE}
    server = {
        "options": {"transport": transport, "content": content},
        "counters": counters | {"ktls_sessions": sessions},
    }

    found = line(answers(server=server, bytes_per_second=RATE), make_plan(TLS))

    assert [each[: len(reason or "")] for each in found["reasons"]] == [reason] * bool(reason)
    assert found["valid"] == (reason is None)


@pytest.mark.parametrize(
    ("lacks", "not_applied"),
    [
        (("server.transport", "ktls"), {"ktls", "cold-ktls"}),
        (("server.content", "disk"), {"cold", "cold-tls", "cold-ktls"}),
        (("sysctl.net.ipv4.tcp_congestion_control", "bbr"), {"bbr"}),
    ],
)
def test_no_step_is_measured_without_what_it_is_named_for(lacks, not_applied):
    def outcome(*setting):
        return {"status": "unsupported" if setting == lacks else "applied", "detail": "no"}

    fitted = probed(make_plan(TLS), outcome)

    assert {row.name for row in fitted.contrasts if row.not_applied} == not_applied


def test_consent_names_the_content_that_is_left_and_the_memory_that_is_taken():
    hosts = {role: SimpleNamespace(name=role) for role in ("server", "client")}
    whole, hot = (
        describe_changes(make_plan(TLS, steps=steps), Lab("ssh", "", server_address="", **hosts))
        for steps in (None, ["tls"])
    )

    assert "in /opt/benchlab/files, and left there" in hot
    for words in ("HALF THE SIZE OF ITS MEMORY", "held aside", "tls module"):
        assert words in whole
        assert words not in hot
