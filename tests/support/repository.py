"""A real git repository, made by the git program."""

import os
import shutil
import subprocess

import pytest


class Repository:
    def __init__(self, folder):
        if not shutil.which("git"):
            pytest.skip("git is missing: apt-get install git")
        self.folder = folder
        self.git("init", "--initial-branch=main")

    def git(self, *words, author="ann", time=None):
        who = ["-c", f"user.name={author}", "-c", f"user.email={author}@example.org"]
        alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        if time:
            alone |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{time} +0000")
        command = ["git", *who, *words]
        return subprocess.check_output(command, cwd=self.folder, env=alone, text=True).strip()

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def commit(self, files, author="ann", time=None):
        """Commit these files and any other change, and return the commit's hash."""
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change", author=author, time=time)
        return self.git("rev-parse", "HEAD")
