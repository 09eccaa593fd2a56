import itertools
import os
from functools import cached_property

import pytest

from tests.support.pipelines import run
from tests.support.repository import Repository


class Team:
    """Writes and runs things in a lake, a minute apart."""

    def __init__(self, lake, start=1_700_000_000):
        self.lake, self._clock = lake, itertools.count(start, 60)

    def write(self, name, text):
        (self.lake / name).write_text(text)
        self._stamp(name)

    def run(self, script, *outputs):
        run(self.lake / script)
        for name in outputs:
            self._stamp(name)

    def commit(self, author):
        """Commit the scripts, and return the commit's id."""
        only_scripts = {".git/info/exclude": "*\n!*.py\n!*.sql\n"}
        return self._repository.commit(only_scripts, author, next(self._clock))

    @cached_property
    def _repository(self):
        return Repository(self.lake)

    def _stamp(self, name):
        time = next(self._clock)
        os.utime(self.lake / name, (time, time))


@pytest.fixture
def team(lake):
    return Team(lake)
