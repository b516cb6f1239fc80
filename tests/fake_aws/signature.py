"""Signature Version 4, worked out without botocore so that it is a second opinion."""

import hashlib
import hmac
import re
import time
from datetime import datetime
from urllib.parse import parse_qsl, quote, urlsplit

ACCESS_KEY = "AKIDBENCHLABTEST"
SECRET_KEY = "not/a+real-secret"
SESSION_TOKEN = "not/a+real=token" * 50
LONGEST_PRESIGNED_SECONDS = 7 * 24 * 3600

AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(.+), SignedHeaders=(.+), Signature=(.+)")


def signed_region(method, target, headers, body, service):
    """The region that the request is validly signed for, or None."""
    url = urlsplit(target)
    query = dict(parse_qsl(url.query, keep_blank_values=True))
    if query.get("X-Amz-Algorithm") == "AWS4-HMAC-SHA256":
        given, credential = query.pop("X-Amz-Signature"), query["X-Amz-Credential"]
        names, date = query["X-Amz-SignedHeaders"], query["X-Amz-Date"]
        token, payload = query.get("X-Amz-Security-Token"), "UNSIGNED-PAYLOAD"
        age = time.time() - datetime.fromisoformat(date).timestamp()
        if not age <= int(query["X-Amz-Expires"]) <= LONGEST_PRESIGNED_SECONDS:
            return None
    elif match := AUTHORIZATION.fullmatch(headers.get("Authorization", "")):
        credential, names, given = match.groups()
        date, token, payload = headers["X-Amz-Date"], headers["X-Amz-Security-Token"], _sha256(body)
    else:
        return None

    region = credential.split("/")[2]
    scope = [date[:8], region, service, "aws4_request"]
    request = [
        method,
        url.path if service == "s3" else quote(url.path),
        "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items())),
        "".join(f"{name}:{headers[name]}\n" for name in names.split(";")),
        names,
        payload,
    ]
    text = ["AWS4-HMAC-SHA256", date, "/".join(scope), _sha256("\n".join(request).encode())]
    digest = f"AWS4{SECRET_KEY}".encode()
    for part in [*scope, "\n".join(text)]:
        digest = hmac.digest(digest, part.encode(), "sha256")
    expected = ("/".join([ACCESS_KEY, *scope]), SESSION_TOKEN, digest.hex())
    return region if (credential, token, given) == expected else None


def _sha256(content):
    return hashlib.sha256(content).hexdigest()
