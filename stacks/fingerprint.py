"""A short hash for logical ids. CloudFormation replaces a resource whose logical id changes."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:8]
