"""Git repositories to be watched: a real one, and a quick stand-in."""

import subprocess
from hashlib import sha1
from types import SimpleNamespace

from tocsin.watch import git


def prose(topic, words=60):
    """A text that is like no other topic's."""
    return f"# {topic}\n\n" + " ".join(f"{topic}{number}" for number in range(words))


class Repository:
    def __init__(self, folder):
        self.folder, self.files = folder, {}
        folder.mkdir(parents=True)
        self.git("init", "--bare", "--initial-branch=main", "--template=")
        with (folder / "config").open("a") as config:
            config.write("[uploadpack]\nallowFilter = true\n")  # as on GitHub

    def git(self, *words, given=b""):
        command = ["git", f"--git-dir={self.folder}", *words]
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout

    def commit(self, changes, branch="main"):
        """`changes` gives each path its text or bytes, or None to delete it."""
        files = {path: body for path, body in (self.files | changes).items() if body is not None}
        stream = [f"commit refs/heads/{branch}\ncommitter A <a@example.org> 0 +0000\ndata 0\n".encode()]
        if (self.folder / "refs/heads/main").exists():
            stream.append(b"from refs/heads/main^0\n")
        stream.append(b"deleteall\n")
        for path, body in files.items():
            content = body if isinstance(body, bytes) else body.encode()
            stream.append(f"M 644 inline {path}\ndata {len(content)}\n".encode() + content + b"\n")
        self.git("fast-import", "--quiet", given=b"".join(stream))
        if branch == "main":
            self.files = files

    def move(self, old, new, added=""):
        self.commit({old: None, new: self.files[old] + added})


class RepositoryInMemory(Repository):
    """Takes the place of both a repository and its cache, for tests of what a scan makes of commits.

    A run on a real one starts some twenty processes.
    """

    def __init__(self, folder, monkeypatch):
        self.folder, self.files, self._blobs = folder, {}, {}
        other = git.Repository

        def cached(cache, url, **options):
            return self._as_cached() if url == str(folder.resolve()) else other(cache, url, **options)

        monkeypatch.setattr(git, "Repository", cached)

    def commit(self, changes):
        self.files = {path: body for path, body in (self.files | changes).items() if body is not None}

    def _as_cached(self):
        """Return the latest commit with the methods of `tocsin.watch.git.Repository`."""
        bodies = {
            path: body if isinstance(body, bytes) else body.encode() for path, body in self.files.items()
        }
        tree = sorted((path, sha1(body).hexdigest()) for path, body in bodies.items())
        self._blobs |= {blob: bodies[path] for path, blob in tree}
        return SimpleNamespace(
            update=lambda branch: sha1(repr(tree).encode()).hexdigest(),
            files=lambda commit: tree,
            bodies=lambda blobs: [self._blobs[blob] for blob in blobs],
        )
