"""One feed's run: transactions are let through in step with faults, and then all is checked."""

import random
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress

from processes import wait_until
from redis_server import Redis
from torture.checks import Auditor, Reader, Witness
from torture.feeds import Feed, Workers
from torture.workload import WRITERS, Writers, create_tables, item_of

# The faults of a strike begin in this order, and end in the reverse. Only a worker that dies while
# its destination is down shows that it finished nothing too soon.
STRIKES = [
    ("writer",),
    ("writer", "worker"),
    ("workers",),
    ("SIGTERM",),
    ("Redis",),
    ("Redis", "workers"),
    ("Redis", "workers", "writer"),
    ("database",),
    ("Redis", "database", "workers"),
    ("hidden commits",),
    ("hidden commits", "workers"),
    ("hidden commits", "database"),
    ("broker", "workers"),
]
TRANSACTIONS_PER_STRIKE = 2000
STRIKES_PER_CHECK = 4


def some(numbers):
    return f"{len(numbers)} ({', '.join(map(str, sorted(numbers)[:8]))})"


class Trial:
    def __init__(self, name, options, stack):
        def own(thing):
            return stack.enter_context(closing(thing))

        self.options = options
        self.dice = random.Random(options.seed)
        self.faults, self.committed, self.compared = Counter(), set(), 0
        self._checked = 0
        redis = stack.enter_context(Redis())
        self.feed = Feed(name, stack)
        url = self.feed.database.url
        create_tables(self.feed.database, options.transactions)
        self.witness = stack.enter_context(Witness(redis, "shop"))
        self.workers = own(Workers(self.feed.commands(["--url", redis.url, "--name", "shop"])))
        self.feed.warm_up(self.workers, self.witness)
        self.witness.names()
        self.witness.heard.clear()
        self.writers = own(Writers(url, options.seed, self.feed.has_outbox))
        self.progress = self.writers.progress
        self.auditor = own(Auditor(url, self.witness))
        self.readers = [own(Reader(url, redis.url, self.progress)) for _ in range(2)]

    def possible_faults(self):
        victims = random.Random(self.options.seed)
        faults = {
            "writer": lambda: self.writers.down(victims),
            "worker": lambda: self.workers.down(victims),
            "workers": self.workers.down,
            "SIGTERM": self.workers.stopped,
            "Redis": self.witness.redis_down,
            "database": getattr(self.feed.database, "down", None),
            "hidden commits": getattr(self.feed.database, "hiding_commits", None),
            "broker": getattr(self.feed.broker, "down", None),
        }
        return {name: fault for name, fault in faults.items() if fault}

    def deal_strikes(self, faults):
        """Each that is possible comes at least once."""
        deck = [strike for strike in STRIKES if set(strike) <= faults.keys()]
        count = max(len(deck), self.options.transactions // TRANSACTIONS_PER_STRIKE)
        strikes = (deck * count)[:count]
        self.dice.shuffle(strikes)
        return strikes

    def let_through(self, allowed):
        """Returns with some of them still to come, or soon if the writers are held up."""
        goal = self.dice.uniform(
            self.progress.allowed.value, (self.progress.allowed.value + allowed) / 2
        )
        patience = self.dice.choice([0.1, 0.3, 0.3, 1.3])
        self.progress.allowed.value = allowed
        with suppress(AssertionError):
            wait_until(lambda: self.progress.begun() >= goal, patience=patience)

    def strike(self, names, faults, end):
        if self.options.verbose:
            print(f"  at {self.progress.begun()}: {' + '.join(names)}", flush=True)
        first = self.progress.allowed.value
        steps = [first + (end - first) * (i + 1) // (len(names) + 2) for i in range(len(names) + 1)]
        self.let_through(steps[0])
        with ExitStack() as stack:
            for name, step in zip(names, steps[1:], strict=True):
                stack.enter_context(faults[name]())
                self.let_through(step)
                if name == "hidden commits":
                    self.await_hidden_commit()
                # Long enough for a worker to notice, at times.
                time.sleep(self.dice.choice([0, 0.05, 0.2]))
        self.faults.update(names)
        self.progress.allowed.value = end
        self.wait_for(self.progress.is_at_rest, "the writers are stuck", patience=300)

    def await_hidden_commit(self):
        """And then long enough for a worker that does not wait for it to be found out."""
        count_hidden = self.feed.database.count_hidden
        self.wait_for(lambda: count_hidden() or self.progress.is_at_rest(), "no commit is hidden")
        time.sleep(0.3)

    def wait_for(self, condition, explain, **options):
        def checked_condition():
            for part in self.workers, self.writers, self.auditor, *self.readers:
                part.check()
            early = self.auditor.early
            assert not early, f"invalidated before a commit, or with none: {some(early)}"
            return condition()

        wait_until(checked_condition, explain, **options)

    def check_events(self):
        """Only a change's own key counts: a clear, or an empty Redis, excuses nothing."""
        rows = self.feed.database.run("SELECT id FROM changes WHERE id >= 0")
        self.committed = {number for (number,) in rows}
        self.wait_for(
            lambda: self.committed <= self.auditor.invalidated,
            lambda: f"never invalidated: {some(self.committed - self.auditor.invalidated)}",
        )

    def check_values(self):
        end = self.progress.allowed.value
        first, last = item_of(self._checked) - WRITERS, item_of(end) + WRITERS
        self._checked = end
        statement = f"SELECT id, version FROM items WHERE id BETWEEN {first} AND {last}"
        stale, cached = set(), []

        def is_fresh():
            truth = dict(self.feed.database.run(statement))
            cached[:] = [pair for reader in self.readers for pair in reader.cached(truth).items()]
            stale.clear()
            stale.update(item for item, version in cached if version != truth[item])
            return not stale

        self.wait_for(is_fresh, lambda: f"items whose cached value stays stale: {some(stale)}")
        self.compared += len(cached)

    def run(self):
        faults = self.possible_faults()
        # The last leaves Redis alone, so that there are values to compare.
        strikes = [*self.deal_strikes(faults), ()]
        for count, names in enumerate(strikes, 1):
            self.strike(names, faults, self.options.transactions * count // len(strikes))
            if count % STRIKES_PER_CHECK == 0 or not names:
                self.check_events()
                self.check_values()
        self.feed.check_drained()
        with self.workers.stopped():
            self.witness.names()
            self.auditor.catch_up()
            assert not self.auditor.early, f"invalidated with no commit: {some(self.auditor.early)}"
        assert len(self.committed) > self.options.transactions / 2, "too few have committed"

    def report(self):
        begun, counts = self.progress.begun(), self.auditor.counts
        taken = sum(self.progress.taken_ids)
        excused = f", {taken} of them for an outbox id that was taken" if taken else ""
        return (
            f"  {begun} transactions: {len(self.committed)} committed, "
            f"{begun - len(self.committed)} rolled back or cut short{excused}\n"
            f"  faults: {', '.join(f'{name} {n}' for name, n in sorted(self.faults.items()))}\n"
            f"  {counts['repeats']} repeats, {counts['widenings']} widenings, "
            f"{counts['clears']} clears; {self.compared} cached values compared"
        )


def run_trial(name, options):
    """Prints what happened, and returns whether every check held."""
    began = time.monotonic()
    with ExitStack() as stack:
        trial = Trial(name, options, stack)
        try:
            trial.run()
        except AssertionError as failure:
            logs = "\n-- another worker --\n".join(trial.workers.all_logs()[-8:])
            print(f"The last workers' logs:\n{logs}")
            print(f"{name}: FAILED by transaction {trial.progress.begun()}: {failure}", flush=True)
            return False
        print(f"{name}: none lost, none early, none stale, in {time.monotonic() - began:.0f} s")
        print(trial.report(), flush=True)
        return True
