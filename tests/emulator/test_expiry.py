"""A lab from the real `benchlab up` to its own end, against the emulator."""

from datetime import UTC, datetime, timedelta

# The emulator boots nothing to ping.
LAB = ("-c", "tuning=unsafe")


def test_up_a_new_ttl_the_schedules_own_call_and_down(account):
    empty, started = account.inventory(), datetime.now(UTC).replace(microsecond=0)

    lab = account.benchlab("up", "--yes", *LAB)

    deadline = datetime.fromisoformat(lab["deadline"])
    assert started <= deadline - timedelta(hours=1) <= datetime.now(UTC)
    assert account.deadlines() == {deadline}
    hosts = {host["id"] for host in lab["hosts"]}

    # Plain cdk, so this shows too that `up` deployed the same hosts as it would.
    account.cdk("deploy", "--require-approval=never", *LAB, "-c", "ttl=3h")
    assert account.deadlines() == {deadline + timedelta(hours=2)}
    assert hosts <= account.inventory()

    account.fire_schedule()

    remaining = account.inventory() - empty
    assert remaining
    assert [name for name in remaining if "cdk" not in name.lower()] == []
    for _ in range(2):
        after = account.benchlab("down")
        assert (after["deleted"], after["remaining"], after["unchecked"]) == (False, [], [])
