"""One call of `train`: its steps, its attempts, its records and its checkpoints."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from abl_logic.data import ranks
from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays, Index
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.space import ExampleError, numbering
from abl_logic.learning import ABLModel
from abl_logic.learning.parallel import broadcast_weights
from abl_logic.learning.storage import host_copy
from abl_logic.training.attempts import Attempts, State
from abl_logic.training.checkpoint import Checkpoint
from abl_logic.training.priors import PriorLearner
from abl_logic.training.probe import Method
from abl_logic.training.rules.choice import rule_learner
from abl_logic.training.rules.learned import Learned
from abl_logic.training.schedule import Schedule
from abl_logic.training.stopping import Stopping, score_of
from abl_logic.training.tally import Progress, Tally
from abl_logic.training.watch import Watch

logger = logging.getLogger("abl_logic")

_REASONS = {"impossible": "impossible", "budget": "over budget", "rejected": "rejected"}


class Steps(Protocol):
    """What the loop calls. `rows` are places in `batch`."""

    model: ABLModel
    method: Method
    batch: Batch
    has_label_data: bool
    balances: bool  # whether steps align each concept that has no prior to the uniform one

    @property
    def may_soften(self) -> bool: ...

    def step(self, rows: Index, softly: bool) -> tuple[Tally, Any]:
        """Read, reason and fit. Returns what became of the examples, and their beliefs in the unknowns."""

    def read(self, rows: Index) -> tuple[Batch, Arrays]:
        """The model's log-probabilities, with nothing learned."""

    def use(self, kb: KnowledgeBase) -> None:
        """Go on with another knowledge base about the same concepts."""

    def evaluate(self, name: str) -> dict[str, Any]: ...

    def why_skipped(self, tally: Tally) -> str: ...


@dataclass
class Chores:
    """What a run does besides training."""

    eval_interval: int | None
    save_interval: int | None
    save_dir: str | Path | None
    callback: Callable[[Progress], object] | None
    checkpoint: Checkpoint | None
    patience: int | None
    monitor: str | None
    recover: bool
    learn_priors: bool

    def __post_init__(self) -> None:
        for name in "eval_interval", "save_interval", "patience":
            if (count := getattr(self, name)) is not None and count < 1:
                raise InputError(f"{name} must be positive or None, not {count}")
        if self.save_interval is not None and self.save_dir is None:
            raise InputError("save_interval needs a save_dir")


class Loop:
    def __init__(self, steps: Steps, schedule: Schedule, chores: Chores) -> None:
        self.steps, self.schedule, self.chores = steps, schedule, chores
        self.events: list[str] = []
        self.learned: Learned | None = None
        self.seconds, self._clock = 0.0, time.perf_counter()
        self.kb.prepare(steps.batch.lengths, steps.batch.facts)
        for (
            name,
            prior,
        ) in self.kb.stated_priors.items():  # What an earlier run learned is no start for this one.
            self.kb.set_prior(name, prior, learned=True)
        if ranks.sharing():
            for network in steps.model.distinct_networks:
                broadcast_weights(network.model)
        has_unknowns = len(self.kb.priors) > len(self.kb.declarations.hypotheses)
        self.priors = PriorLearner(self.kb, schedule) if chores.learn_priors and has_unknowns else None
        self.rules = rule_learner(steps, schedule, self._say)
        # Labelled data in every segment already names the classes.
        watched = chores.recover and not steps.has_label_data and Watch.suits(steps.model, steps.batch)
        self.watch = (
            Watch(steps.model, steps.method, steps.read, steps.batch, schedule, self._say)
            if watched
            else None
        )
        self.stopping = None if chores.patience is None else Stopping(chores.patience)
        self.step = self.attempt = self.steps_taken = 0
        self.tally = Tally()
        self.history: list[dict[str, Any]] = []
        if chores.checkpoint:
            chores.checkpoint.identity |= self._identity()
            if saved := chores.checkpoint.restore():
                self._load(saved)
                return
        if self.rules:
            self.rules.begin(0)
        self.attempts = Attempts(self._snapshot() if self.watch else {})

    @property
    def kb(self) -> KnowledgeBase:
        return self.steps.method.kb

    @property
    def is_over(self) -> bool:
        return self.step == self.schedule.steps or (self.stopping is not None and self.stopping.is_over)

    def finish(self) -> list[dict[str, Any]]:
        checkpoint, callback = self.chores.checkpoint, self.chores.callback
        while not self.is_over:
            loss, skipped, record = self._advance()
            if self.is_over:
                self._conclude()
            self._count_time()
            if checkpoint and (self.is_over or checkpoint.is_due()):
                checkpoint.write(self._state())
            if callback:
                loop = max(self.step - 1, 0) // self.schedule.steps_a_loop + 1
                with ranks.working(together=False):
                    callback(
                        Progress(
                            self.step,
                            self.schedule.steps,
                            loop,
                            self.attempt + 1,
                            loss,
                            skipped.skipped,
                            record,
                        )
                    )
        if self.rules:
            self.learned = self.rules.conclude()
            self._count_time()
        return self.history

    def _advance(self) -> tuple[float | None, Tally, dict[str, Any] | None]:
        """One step. Returns its loss, its loop's tally, and the loop's record if it has ended."""
        schedule, watch = self.schedule, self.watch
        rows = schedule.segment(self.step, self.attempt)
        try:
            tally, beliefs = self.steps.step(rows, bool(self.attempt) and self._softens())
        except ExampleError:
            with numbering(rows):
                raise
        if self.priors:
            self.priors.observe(self.step, beliefs)
        self.tally += tally
        self.step += 1
        self.steps_taken += 1
        if self.rules:
            self.rules.observe(self.step, beliefs)
        if watch and watch.is_due(self.step):
            self._review(watch)
        so_far, (loops, position) = self.tally, divmod(self.step, schedule.steps_a_loop)
        has_ended = self.step and (not position or self.step == schedule.steps)
        return tally.loss, so_far, self._end_loop(loops + bool(position)) if has_ended else None

    def _softens(self) -> bool:
        """An untrained network's best labelling is arbitrary, and may well lead a restart astray again."""
        return self.steps.may_soften and 2 * self.step < self.schedule.steps

    def _review(self, watch: Watch) -> None:
        """Look at the network, and leave this attempt if it is stuck or has not beaten an earlier one."""
        stuck, attempts = watch.check(self.step), self.attempts
        if self.step == self.schedule.steps and attempts.count == 1 and self.steps.may_soften:
            stuck = stuck or watch.fails_its_check()
        if self.step == self.schedule.steps and self.rules and self.rules.is_lost():
            stuck = stuck or watch.look()
        if stuck and attempts.may_restart:
            how = ", with its first half on exact marginals" * self.steps.may_soften
            self._go_to(attempts.after_stuck(self._snapshot(), stuck, self._say, how))
            if self.step == 0:
                watch.forget_names(self.attempt)
                if self.rules:
                    self.rules.begin(self.attempt)
            if self.stopping:
                self.stopping.waited = 0
        elif self.step == self.schedule.steps and attempts.rival:
            self._go_to(attempts.after_end(self._snapshot(), watch.look().revised, self._say))

    def _end_loop(self, loop: int) -> dict[str, Any]:
        tally, chores, last = self.tally, self.chores, self.step == self.schedule.steps
        skipped = ", ".join(f"{count} {_REASONS[why]}" for why, count in tally.skipped.items() if count)
        if loop == 1 and not tally.trained and not (tally.rejected and self.steps.has_label_data):
            hint = self.steps.why_skipped(tally)
            raise InputError(
                f"there is nothing to train on, since every example was skipped: {skipped}{hint}"
            )
        if skipped and ranks.rank() == 0:
            logger.warning("loop %d trained on %d examples and skipped %s", loop, tally.trained, skipped)
        record: dict[str, Any] = {"loop": loop, "step": self.step, "attempt": self.attempt + 1}
        record |= {
            "steps_taken": self.steps_taken,
            "loss": tally.loss,
            "trained": tally.trained,
            **tally.skipped,
            **({"approximate": tally.approximate} if tally.approximate else {}),
        }
        for name, prior in self.kb.priors.items():
            if name not in self.kb.declarations.hypotheses:
                record.setdefault("priors", {})[str(name)] = {str(value): p for value, p in prior.items()}
        self._count_time()
        score = None
        if chores.eval_interval and (last or loop % chores.eval_interval == 0):
            record |= (scores := self.steps.evaluate(f"loop {loop}"))
            score = score_of(scores, chores.monitor)
            if self.stopping and self.stopping.improves(score):
                self.stopping.kept = self._snapshot() | {"history": [], "loop": loop, "score": score}
        for network in self.steps.model.distinct_networks:
            network.judge_plateau(tally.loss, score and score[1])
        if (
            chores.save_interval
            and (last or self.is_over or loop % chores.save_interval == 0)
            and ranks.rank() == 0
        ):
            self.steps.model.save(save_path=Path(chores.save_dir or "", f"model_checkpoint_loop_{loop}.pth"))
        self._clock, self.tally = time.perf_counter(), Tally()
        self.history.append(record)
        return record

    def _conclude(self) -> None:
        if self.stopping and (kept := self.stopping.kept):
            for name in "model", "priors", "rules":
                if part := self._parts().get(name):
                    part.load_state_dict(host_copy(kept[name]))
            for record in self.history:
                record["kept"] = (record["loop"], record["attempt"]) == (kept["loop"], kept["attempt"] + 1)
            if self.stopping.waited:
                name, value = kept["score"]
                attempt = f" of attempt {kept['attempt'] + 1}" * (self.attempts.count > 1)
                self._say(
                    f"Keeping the weights of loop {kept['loop']}{attempt}, best in {name}: {value:.4f}.",
                    logging.INFO,
                )
        if self.watch and (doubt := self.watch.doubt()) and ranks.rank() == 0:
            logger.warning(doubt)

    def _say(self, event: str, level: int = logging.WARNING) -> None:
        self.events.append(event)
        if ranks.rank() == 0:
            logger.log(level, event)

    def _count_time(self) -> None:
        before, self._clock = self._clock, time.perf_counter()
        self.seconds += self._clock - before

    def _identity(self) -> dict[str, Any]:
        return {
            "knowledge base's fingerprint": self.kb.fingerprint,
            "number of examples": self.schedule.examples,
            "segment size": self.schedule.segment_size,
            "number of steps": self.schedule.steps,
            "option shuffle": self.schedule.shuffle,
            "seed": self.schedule.seed,
            "learning of priors": bool(self.priors),
            "patience": self.chores.patience,
            "option recover": self.chores.recover,
        }

    def _parts(self) -> dict[str, Any]:
        parts = {"model": self.steps.model, "priors": self.priors, "watch": self.watch, "rules": self.rules}
        return {name: part for name, part in parts.items() if part is not None}

    def _snapshot(self) -> State:
        """This attempt as it stands."""
        state: State = {name: part.state_dict() for name, part in self._parts().items()}
        state |= {"step": self.step, "attempt": self.attempt, "tally": vars(self.tally)}
        return host_copy(state | {"history": self.history})

    def _go_to(self, snapshot: State) -> None:
        state = host_copy(snapshot)  # an optimiser adopts the tensors that it is given
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.step, self.attempt, self.history = state["step"], state["attempt"], state["history"]
        self.tally = Tally(**state["tally"])

    def _state(self) -> State:
        report = {"events": self.events, "seconds": self.seconds, "steps_taken": self.steps_taken}
        stopping = vars(self.stopping) if self.stopping else None
        return {"now": self._snapshot(), "attempts": vars(self.attempts), "stopping": stopping, **report}

    def _load(self, state: State) -> None:
        if "watch" not in state["now"]:  # A run that began unwatched has no first weights to go back to.
            self.watch = None
        self._go_to(state["now"])
        self.attempts = Attempts(**state["attempts"])
        self.events, self.seconds = state["events"], state["seconds"]
        self.steps_taken = state.get("steps_taken", self.step)
        self.stopping = Stopping(**state["stopping"]) if state.get("stopping") else None
