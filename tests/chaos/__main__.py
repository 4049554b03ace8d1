"""A seeded chaos run against real processes. Prints a JSON report, and exits 1 if a promise was broken."""

import argparse
import json
import shutil
import signal
import sys
import tempfile

from tests.chaos.stage import stage


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=float, default=40, help="the most events sent in a second")
    options = parser.parse_args()
    if options.runs < 1 or not options.rate > 0:
        parser.error("--runs and --rate must be above 0")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with stage(options.seed) as (cluster, service):
        from tests.chaos import storm

        report = storm.run(cluster, service, options.runs, options.seed, options.rate)
        if report["violations"]:
            kept = shutil.copytree(cluster.folder, tempfile.mkdtemp(prefix="constal-chaos-"), dirs_exist_ok=True)
            print(f"The processes' logs are in {kept}.", file=sys.stderr)
    print(json.dumps(report, indent=2))
    sys.exit(bool(report["violations"]))


main()
