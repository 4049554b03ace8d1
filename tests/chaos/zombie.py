"""One scripted story, with fencing and without. Prints the violations that the chaos run's checks find in each.

A worker freezes. An operator cancels its run and retries it, and another worker completes the retry. The first wakes.
(After a plain takeover the two workers would write the same journal position, which the primary key also refuses.)
"""

import json
import signal

from tests.chaos.errands import Errand, Told, Visit
from tests.chaos.stage import TENANT, stage
from tests.cluster.rig import terminate


def story(cluster, service, ref, agents):
    from runs import controls
    from tests.chaos import callers, checks, stored

    cluster.workers[:] = [cluster.add_worker(CONSTAL_AGENTS=agents) for _ in range(2)]
    errand = Errand(ref, {f"{ref}.0": "idempotent"}, freeze=True)
    run = callers.start(errand).run
    frozen = cluster.frozen(ref)
    controls.cancel(TENANT, run)
    controls.retry(TENANT, run)
    stored.wait_for_quiet()
    frozen.send(signal.SIGCONT)
    for worker in cluster.workers:
        terminate(worker.wait_until_ready())
    return checks.violations(checks.Evidence([Visit([errand])], Told({ref}), service.applied, stored.read()))


def main():
    modules = {"fenced": "tests.chaos.agents", "unfenced": "tests.chaos.unfenced_agents"}
    with stage(seed=1) as (cluster, service):
        print(json.dumps({name: story(cluster, service, name, agents) for name, agents in modules.items()}))


if __name__ == "__main__":
    main()
