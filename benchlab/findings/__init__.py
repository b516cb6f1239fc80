"""The rules that turn a trial's evidence into findings. A new finding is one `@rule` function."""

from benchlab.findings import bypass, files, limits, rejections
from benchlab.findings.rules import judged, sentences, tally

__all__ = ["bypass", "files", "judged", "limits", "rejections", "sentences", "tally"]
