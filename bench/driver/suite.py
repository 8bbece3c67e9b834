"""What the parts of the suite share: interleaved runs, and the results so far."""

import concurrent.futures
import dataclasses
import json
import os
from collections.abc import Iterable, Sequence

from figures import Figure, Table, Target
from setups import Cost, Job, Runner, Setup

Costs = dict[Setup, list[Cost]]


@dataclasses.dataclass
class Suite:
    runner: Runner
    smoke: bool  # do as little as shows that everything runs
    tables: list[Table] = dataclasses.field(default_factory=list)
    targets: list[Target] = dataclasses.field(default_factory=list)

    def table(self, title: str) -> Table:
        self.tables.append(Table(title))
        return self.tables[-1]

    def at_most(self, limit: float, what: str, value: float) -> None:
        self.targets.append(Target(what, value, limit))

    def at_least(self, limit: float, what: str, value: float) -> None:
        self.targets.append(Target(what, value, limit, at_least=True))

    def interleave(self, job: Job, setups: Sequence[Setup], rounds: int) -> Costs:
        """Each round runs every setup once, in the opposite order to the round before."""
        costs: Costs = {setup: [] for setup in setups}
        for number in range(1 if self.smoke else rounds):
            for setup in reversed(setups) if number % 2 else setups:
                costs[setup].append(self.runner.run(setup, job))
        return costs

    def count_instructions(self, job: Job, setups: Iterable[Setup],
                           options: Sequence[str]) -> dict[Setup, list[Figure]]:
        """Counts do not depend on the load, so these runs go in parallel."""
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            runs = {setup: pool.submit(self.runner.run, setup, job, options) for setup in setups}
        return {setup: [Figure.of([count]) for count in run.result().instructions]
                for setup, run in runs.items()}

    def benchmark(self, program: str, pattern: str, seconds: float = 0.03) -> Job:
        """The Google Benchmarks whose names match `pattern`, each run for about `seconds`."""
        return Job([str(self.runner.build / "bench" / program), f"--benchmark_filter=^{pattern}",
                    f"--benchmark_min_time={seconds / 10 if self.smoke else seconds}",
                    "--benchmark_format=json"])


def reported(costs: Sequence[Cost], name: str, field: str = "cpu_time") -> Figure:
    """What the first Google Benchmark whose name starts with `name` reported in each round."""
    return Figure.of(
        next(float(entry[field]) for entry in json.loads(cost.output)["benchmarks"]
             if f"{entry['name']}/".startswith(f"{name}/"))
        for cost in costs)
