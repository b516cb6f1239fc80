"""A user's git repository, for tests of diff."""

import subprocess


def git(folder, *words):
    settings = ["user.name=test", "user.email=test@example.com", "protocol.file.allow=always"]
    flags = [word for each in settings for word in ("-c", each)]
    done = subprocess.run(["git", *flags, *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder):
    """Commit all files, in a new repository if there is none. Return the commit."""
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=A change")
    return git(folder, "rev-parse", "HEAD")


def snapshot(folder):
    """Every file's content, those of git too."""
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each: each.read_bytes() for each in files if not each.is_relative_to(folder / "runs")}
