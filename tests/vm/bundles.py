"""Source bundles with a fault in them."""

import io
import tarfile

from benchlab.bundle import Bundle, build_bundle


def bundle_with(replacements):
    """The real bundle, with the text of some files replaced or added."""
    with tarfile.open(fileobj=io.BytesIO(build_bundle().content)) as real:
        files = {member.name: real.extractfile(member).read() for member in real}
    files.update({name: text.encode() for name, text in replacements.items()})
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return Bundle(archive.getvalue())


def broken_bundle():
    # Named so that make meets it first.
    return bundle_with({"native/common/a_fault.c": "int fault = no_such_name;\n"})
