"""A real git repository, to be watched."""

import subprocess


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
