"""Puts placement groups to the queue as jobs, a few at a time, and sees whether Ray bears its decisions out."""

import json
import random
import tempfile
from pathlib import Path

from queueing import Queue
from rig import wait_for

from .stage import PATIENCE
from .submit import Submitted
from .verdicts import WATCH, Result

TOGETHER = 3
# The queue gives these reasons only where Ray could not place the job either.
NO_ROOM = ("resources", "needs-nodes")


def play(stage, cases, seed):
    """The jobs run no driver. This process makes their groups once the queue has decided on them all."""
    plain = [case for case in cases if case.kind == "group" and not case.selectors and not case.same_label]
    stage.fill()
    results, leaks = [], stage.leaks
    with tempfile.TemporaryDirectory() as folder, Queue(stage.nodes.address, Path(folder)) as queue:
        queue.server.until("The queue is admitting jobs")
        for first in range(0, len(plain), TOGETHER):
            # After a leak the cluster has another address.
            if stage.leaks == leaks:
                batch = {f"job-{first + at}": case for at, case in enumerate(plain[first : first + TOGETHER])}
                results += decide(stage, queue, batch, random.Random(seed + first))
    stage.release(list(stage.held))
    refused = [result for result in results if result.verdict == "refused"]
    groups = [Submitted("group", stage.arguments(result.case)) for result in refused]
    for index, (result, group) in enumerate(zip(refused, groups)):
        judge(result, group.is_placed_within(0 if index else WATCH))
    for group in groups:
        group.withdraw()
    return results


def decide(stage, queue, batch, order):
    stage.wait_for_rayfit()
    results = {job: Result(case, submit(queue, job, case), []) for job, case in batch.items()}
    queued = [job for job, result in results.items() if result.verdict != "refused"]

    def reasons():
        listed = queue.listed()
        waiting = {job: listed[job]["queue"]["reason"] for job in queued if listed[job]["queue"]}
        return not {"starting", "new"} & set(waiting.values()) and [waiting]

    (waiting,) = wait_for(reasons, queue.describe)
    admitted = [results[job] for job in queued if job not in waiting]
    order.shuffle(admitted)
    groups = [Submitted("group", stage.arguments(result.case)) for result in admitted]
    for result, group in zip(admitted, groups):
        judge(result, group.is_placed_within(PATIENCE))
    for job, reason in waiting.items():
        results[job].verdict, results[job].outcome = "held back", "untried"
        if reason in NO_ROOM and not admitted:
            results[job].verdict = "no room"
            judge(results[job], stage.places(batch[job], patience=WATCH))
    for job in [*waiting, *(job for job in queued if job not in waiting)]:
        queue.end(job)
        if job in waiting:
            queue.client.stop_job(job)
    for group in groups:
        group.withdraw()
    wait_for(lambda: not queue.listed().keys() & set(queued), queue.describe)
    stage.settle()
    return list(results.values())


def submit(queue, job, case):
    try:
        queue.submit(job, " + ".join(map(json.dumps, case.bundles)), strategy=case.strategy)
    except RuntimeError as refusal:
        assert "can never run" in str(refusal), refusal
        return "refused"
    return "admitted"


def judge(result, is_placed):
    result.outcome = "placed" if is_placed else "waits"
    if is_placed != (result.verdict == "admitted"):
        result.faults.append(f"the queue said {result.verdict}, and Ray differs")
