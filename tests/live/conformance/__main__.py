import argparse
import multiprocessing
import sys

from . import run

LEAST_DECIDED = 0.98


def main():
    parser = argparse.ArgumentParser(prog="scripts/conformance VERSION")
    parser.add_argument("seeds", nargs="+", help="a seed or a range such as 0-24; each is one cluster and 40 cases")
    parser.add_argument("--jobs", type=int, default=4, help="how many clusters to run at once")
    arguments = parser.parse_args()
    ranges = [[int(end) for end in each.split("-")] for each in arguments.seeds]
    seeds = [seed for ends in ranges for seed in range(ends[0], ends[-1] + 1)]

    results, leaks, unfinished = [], 0, 0
    with multiprocessing.get_context("spawn").Pool(arguments.jobs, maxtasksperchild=1) as pool:
        for played, leaked in pool.imap_unordered(run.attempt, seeds):
            results, leaks, unfinished = results + played, leaks + leaked, unfinished + (not played)
            for result in played:
                if result.faults or not (result.is_queued or result.verdict in ("always", "never")):
                    print(run.describe(result), end="\n\n", flush=True)
            print(f"{len(results)} cases so far", file=sys.stderr, flush=True)
    print(run.summary(results), f"bundles that Ray leaked: {leaks}", f"unfinished seeds: {unfinished}", sep="\n")
    return unfinished or any(result.faults for result in results) or run.decided_share(results) < LEAST_DECIDED


sys.exit(main())
