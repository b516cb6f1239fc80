"""From lab.toml and overrides to Settings, or to a refusal that says where the fault is."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from benchlab.errors import BadInput
from benchlab.settings.choices import choices, suggestion
from benchlab.settings.model import HalfOfPair, Settings
from benchlab.settings.toml_file import read_toml

FILE_NAME = "lab.toml"


def load_settings(
    overrides: Mapping[str, object] | None = None,
    folder: Path | None = None,
    *,
    only: Collection[str] = (),
) -> Settings:
    """With `only`, the other keys keep their defaults and their values are not checked."""
    path = (folder or Path()) / FILE_NAME
    in_file = read_toml(path) if path.exists() or path.is_symlink() else {}
    given: dict[str, object] = {}
    origins: dict[str, str] = {}
    for origin, source in ((f"{path}:", in_file), ("-c", overrides or {})):
        for key, value in _by_setting(source, origin).items():
            if key in only or not only:
                given[key], origins[key] = value, origin
    try:
        return Settings.model_validate({k: v for k, v in given.items() if not _is_blank(v)})
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error", first["msg"])
        key = cause.key if isinstance(cause, HalfOfPair) else str(first["loc"][0])
        origin = "the preset's" if _is_blank(given.get(key)) else origins[key]
        raise BadInput(f"{origin} {key}: {cause}") from None


def parse_overrides(pairs: Sequence[str]) -> dict[str, str]:
    """The arguments of `-c`. As with cdk, the last of a repeated key wins."""
    overrides = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise BadInput(f"-c {pair!r} is not KEY=VALUE.\nWrite it like -c preset=graviton.")
        overrides[key.strip()] = value.strip()
    return overrides


def _by_setting(source: Mapping[str, object], origin: str) -> dict[str, object]:
    known = Settings.model_fields
    by_setting: dict[str, object] = {}
    for typed, value in source.items():
        key = re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z][a-z])", "_", typed.strip()).lower()
        if key not in known:
            cause = f"{typed!r} is not a setting.{suggestion(key, known)}"
            raise BadInput(f"{origin} {cause}\n{choices(known)}")
        if by_setting.setdefault(key, value) != value:
            raise BadInput(f"{origin} {key} is set twice, once as {typed!r}.\nKeep one of them.")
    return by_setting


def _is_blank(value: object) -> bool:
    """A blank value means the default, so `-c zone=` takes back what the file says."""
    return value is None or (isinstance(value, str) and not value.strip())
