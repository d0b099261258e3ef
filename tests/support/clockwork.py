"""A World in which jobs start, run for a stated time and obey stop orders by themselves."""

from tests.support.world import World, a_job

CLASSES = """
classes:
- {name: high, priority: 100}
- {name: high-preemptible, priority: 100, preemptible: true}
- {name: patient, priority: -100, preemptible: true, min-run-time: 30s}
- {name: once, priority: -100, preemptible: true, requeue: false}
"""


def a_policy(actions="enqueue, allocate, preempt, reclaim, backfill", *plugins, more=""):
    names = ("priority", "drf", "proportion", "binpack")
    entries = [f"{{name: {name}}}" for name in names if not any(f"name: {name}" in one for one in plugins)]
    return f"actions: {actions}\ntiers:\n- plugins: [{', '.join([*entries, *plugins])}]\n{CLASSES}{more}"


class Clockwork(World):
    def __init__(self, policy=None, **options):
        super().__init__(**options)
        self.set_policy(policy or a_policy())
        self.started, self.preemptions = {}, []
        self._runs, self._stops, self._due, self._ordered = {}, {}, {}, set()
        self.never_start = set()

    def submit_all(self, *specs, runs=None, stops=0, user="ada"):
        """With no `runs`, they run for ever."""
        first = self.state.next_job
        firsts = super().submit_all(*specs, user=user)
        for job in range(first, self.state.next_job):
            self._runs[job], self._stops[job] = runs, stops
        self.settle()
        return firsts

    def submit(self, runs=None, stops=0, user="ada", **description):
        return self.submit_all(a_job(**description), runs=runs, stops=stops, user=user)[0]

    def run_to(self, second):
        self.settle()
        while self.now < second:
            self.pass_time(1)
            self.settle()
        return self

    def settle(self):
        while True:
            starting = [
                job for job in self.placed() if self.state_of(job) == "leased" and job not in self.never_start
            ]
            for job in starting:
                self.started.setdefault(job, []).append(self.now)
                self._due[job] = float("inf") if self._runs[job] is None else self.now + self._runs[job]
            for job in self.stopping():
                if (job, self.attempt(job)) not in self._ordered:
                    self._ordered.add((job, self.attempt(job)))
                    self._due[job] = self.now + self._stops[job]
                    self.preemptions.append(job)
            ending = [job for job in self.placed() if self._due.get(job, float("inf")) <= self.now]
            if starting:
                self.start(*starting)
            elif ending:
                for job in ending:
                    del self._due[job]
                self.finish(*ending)
            else:
                return
