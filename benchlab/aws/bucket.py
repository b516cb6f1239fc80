"""The lab's bucket, through which the operator and the hosts pass what is too large for SSM."""

from contextlib import suppress
from typing import Literal

from benchlab.aws.errors import translated
from benchlab.aws.session import Session
from benchlab.errors import BenchlabError

# The operator's clock dates a URL, and may be this far from AWS's.
CLOCK_SKEW_SECONDS = 900


class Bucket:
    def __init__(self, session: Session, name: str) -> None:
        self._s3 = session.s3()
        self._name = name

    def write(self, key: str, content: bytes) -> None:
        with translated():
            self._s3.put_object(Bucket=self._name, Key=key, Body=content)

    def read(self, key: str) -> bytes:
        with translated():
            return self._s3.get_object(Bucket=self._name, Key=key)["Body"].read()

    def discard(self, key: str) -> None:
        """Never fails: whatever stays goes when the stack is deleted."""
        with suppress(BenchlabError), translated():
            self._s3.delete_object(Bucket=self._name, Key=key)

    def presign(self, action: Literal["get_object", "put_object"], key: str, seconds: int) -> str:
        """A URL that lends the operator's right to do this one thing."""
        with translated():
            return self._s3.generate_presigned_url(
                action,
                Params={"Bucket": self._name, "Key": key},
                ExpiresIn=seconds + CLOCK_SKEW_SECONDS,
            )
