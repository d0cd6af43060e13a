"""A pytest plugin with which several runs share out the test files, as the lanes of `scripts/test-lanes` do."""

import os

import pytest
import ray

STDERR = 2


class Lane:
    """`claims` is the folder that all runs share. This run keeps two files in `own`, for use if it dies:

    - `output` names the current test, and has what the process has written to stderr during it.
    - `unfinished` lists the claims that still have tests to run. It is absent after a failure, and after the last test.
    """

    def __init__(self, claims, own, part_of):
        self.claims, self.part_of = claims, part_of
        self.output, self.unfinished = own / "output", own / "unfinished"
        self.is_own = {}

    def claim_of(self, item):
        return self.claims / f"{ray.__version__}-{self.part_of(item)}"

    def takes(self, item):
        claim = self.claim_of(item)
        if claim not in self.is_own:
            try:
                claim.mkdir()
                self.is_own[claim] = True
            except FileExistsError:
                self.is_own[claim] = False
        return self.is_own[claim]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        """Runs only the files that no other run has begun. A file's tests stay together, in order."""
        if session.config.option.collectonly or session.testsfailed:
            return None
        own = filter(self.takes, session.items)
        item = next(own, None)
        while item is not None and not session.shouldfail:
            # pytest must know the next test, to keep the fixtures that it shares with this one.
            following = next(own, None)
            self.output.write_text(f"{item.nodeid} on Ray {ray.__version__}\n")
            if not session.testsfailed:
                self.unfinished.write_text("".join({f"{self.claim_of(each)}\n" for each in (item, following) if each}))
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            item = following
        self.unfinished.unlink(missing_ok=True)
        return True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self):
        """pytest captures stderr in a file without a name, which is lost with the process."""
        with self.output.open("a") as output:
            os.dup2(output.fileno(), STDERR)
        return (yield)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        """A lane runs for half an hour, so a failure is shown when it happens as well as at the end."""
        report = yield
        if report.failed:
            self.unfinished.unlink(missing_ok=True)
            terminal = item.config.get_terminal_writer()
            terminal.line(f"\nFAILED on Ray {ray.__version__}: {item.nodeid}\n{report.longreprtext}")
            terminal.flush()
        return report
