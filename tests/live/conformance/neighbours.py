"""Other jobs on the cluster. Each is a driver in a process of its own, which holds what it is told to."""

import os
import pickle
import subprocess
import sys

import ray

from .submit import Submitted


class Neighbour:
    def __init__(self, address, head):
        command = [sys.executable, "-m", __name__, address, head]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def call(self, *request):
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def end(self):
        with self.process:
            self.process.kill()


class Theirs:
    """What `Submitted` is for this job's own work."""

    def __init__(self, neighbour, kind, arguments):
        self.neighbour, self.kind = neighbour, kind
        self.id, self.handle, self.refusal, self.job = neighbour.call("submit", kind, arguments)

    def is_placed_within(self, seconds):
        return self.neighbour.call("is_placed_within", self.id, seconds)

    def withdraw(self):
        self.neighbour.call("withdraw", self.id)


def serve(address, head):
    # Ray's own output must not get among the answers.
    answers, submitted = os.fdopen(os.dup(1), "wb"), {}
    os.dup2(2, 1)
    ray.init(address=address, _node_ip_address=head, log_to_driver=False, logging_level="error")
    while sys.stdin.buffer.peek():
        action, subject, *rest = pickle.load(sys.stdin.buffer)
        if action == "submit":
            new = Submitted(subject, *rest)
            submitted[new.id] = new
            answer = new.id, new.handle if new.kind == "group" else None, new.refusal, new.job
        else:
            answer = getattr(submitted[subject], action)(*rest)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
