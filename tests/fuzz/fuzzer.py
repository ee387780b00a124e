"""Read mutated files, each of which must end in a result or a `BcsError`.

python -m tests.fuzz.fuzzer TARGET COUNT DIRECTORY [FIRST_SEED]

This is a separate process so that it can limit its memory. It prints one line for each failure,
then the counts of outcomes as JSON.
"""

import json
import random
import resource
import shutil
import signal
import sys
import traceback
from pathlib import Path

import bcs
from tests.fuzz.targets import TARGETS

MAX_MEMORY_BYTES = 3 * 2**30
TIMEOUT_SECONDS = 30


class TrialTimeout(BaseException):
    """Not an `Exception`, which a reader would report as a damaged file."""


def raise_timeout(*_):
    raise TrialTimeout


def format_failure(seed, error):
    traceback_frames = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in traceback_frames if "/bcs/" in frame.filename]
    location = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"seed {seed}, {location}: {error!r:.150}"


def main(target, count, directory, first_seed=0):
    directory = Path(directory) / target
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    run_trial = TARGETS[target](directory)
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    signal.signal(signal.SIGALRM, raise_timeout)
    outcome_counts = {"read": 0, "rejected": 0}
    for seed in range(int(first_seed), int(first_seed) + int(count)):
        signal.alarm(TIMEOUT_SECONDS)
        try:
            run_trial(random.Random(seed))
            outcome_counts["read"] += 1
        except bcs.BcsError:
            outcome_counts["rejected"] += 1
        except (Exception, TrialTimeout) as error:
            print(format_failure(seed, error), flush=True)
    signal.alarm(0)
    print(json.dumps(outcome_counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
