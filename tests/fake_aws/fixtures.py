"""Fixtures that put a test, boto3 and the test server on a network of their own."""

from functools import cache

import botocore.loaders
import botocore.session
import pytest

from benchlab.labs.aws import open_lab
from benchlab.settings import Settings
from tests.emulator.offline import offline_account
from tests.fake_aws import signature
from tests.fake_aws.account import Account
from tests.fake_aws.clock import SkippingClock
from tests.fake_aws.server import ENDPOINT, serve

_shared_loader = cache(botocore.loaders.create_loader)


@pytest.fixture
def signed_in(tmp_path):
    """Only loopback, and temporary credentials that only the test server knows."""
    environment = {
        "HOME": tmp_path,
        "AWS_ACCESS_KEY_ID": signature.ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": signature.SECRET_KEY,
        "AWS_SESSION_TOKEN": signature.SESSION_TOKEN,
        "AWS_CONFIG_FILE": tmp_path / "config",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
    }
    with offline_account(tmp_path, ENDPOINT), pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, str(value))
        patch.delenv("AWS_DEFAULT_REGION")
        # Reading the models again for each session would be most of a test's time.
        patch.setattr(botocore.session, "create_loader", _shared_loader)
        yield


@pytest.fixture
def clock():
    return SkippingClock()


@pytest.fixture
def account(signed_in, clock, tmp_path):
    account = Account(tmp_path, clock.now)
    instances = [account.server, account.client]

    def is_busy():
        with account.lock:
            return any(each.process.poll() is None for one in instances for each in one.running)

    clock.is_busy = is_busy
    with serve(account):
        yield account
    for instance in instances:
        instance.power_off()


@pytest.fixture
def open_fake_lab(account, clock):
    def opener(region=None, profile=None, **settings):
        return open_lab(Settings(**settings), print, region=region, profile=profile, clock=clock)

    return opener
