"""One call of `train`: its steps, its attempts, its records and its checkpoints."""

import logging
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.bridge.attempts import Attempts, State
from abl_logic.bridge.checkpoint import Checkpoint
from abl_logic.bridge.plan import Plan
from abl_logic.bridge.priors import PriorLearner
from abl_logic.bridge.tally import Progress, Tally
from abl_logic.bridge.watch import Watch
from abl_logic.data import ranks
from abl_logic.data.list_data import ListData
from abl_logic.errors import InputError
from abl_logic.knowledge.space import numbering
from abl_logic.learning.parallel import broadcast_weights
from abl_logic.learning.storage import host_copy

if TYPE_CHECKING:
    from abl_logic.bridge.simple_bridge import SimpleBridge

logger = logging.getLogger("abl_logic")
_REASONS = {"impossible": "impossible", "budget": "over budget", "rejected": "rejected"}


@dataclass
class Chores:
    """What a run does besides training."""

    validation: ListData
    eval_interval: int | None
    save_interval: int | None
    save_dir: str | Path | None
    callback: Callable[[Progress], object] | None
    checkpoint: Checkpoint | None

    def __post_init__(self) -> None:
        for name, interval in ("eval_interval", self.eval_interval), ("save_interval", self.save_interval):
            if interval is not None and interval < 1:
                raise InputError(f"{name} must be positive or None, not {interval}")
        if self.save_interval is not None and self.save_dir is None:
            raise InputError("save_interval needs a save_dir")


class Run:
    def __init__(
        self,
        bridge: "SimpleBridge",
        data: ListData,
        labelled: ListData | None,
        plan: Plan,
        chores: Chores,
        *,
        recover: bool,
        learn_priors: bool,
    ) -> None:
        self.bridge, self.data, self.labelled, self.plan, self.chores = bridge, data, labelled, plan, chores
        self.kb = bridge.reasoner.kb
        bridge.events, bridge.seconds, self._clock = [], 0.0, time.perf_counter()
        self.kb.prepare(np.unique(data.length).tolist())
        if ranks.sharing():
            for network in bridge.model.networks.values():
                broadcast_weights(network.model)
        self.priors = PriorLearner(self.kb, plan) if learn_priors and self.kb.priors else None
        # Labelled data in every segment already names the classes.
        watched = recover and labelled is None and Watch.suits(bridge.model, bridge.reasoner, data)
        self.watch = Watch(bridge.model, bridge.reasoner, data, plan, self._say) if watched else None
        self.step = self.attempt = 0
        self.tally = Tally()
        self.history: list[dict[str, Any]] = []
        self.attempts = Attempts(self._snapshot() if self.watch else {})
        self.identity = self._identity() if chores.checkpoint else {}
        if chores.checkpoint and (saved := chores.checkpoint.restore(self.identity)):
            self._load(saved)

    def finish(self) -> list[dict[str, Any]]:
        checkpoint = self.chores.checkpoint
        while self.step < self.plan.steps:
            progress = self._advance()
            self._count_time()
            if checkpoint and (self.step == self.plan.steps or checkpoint.is_due()):
                checkpoint.write(self.identity, self._state())
            if self.chores.callback:
                with ranks.working(together=False):
                    self.chores.callback(progress)
        return self.history

    def _advance(self) -> Progress:
        rows = self.plan.segment(self.step, self.attempt)
        segment, reasoner = self.data[rows], self.bridge.reasoner
        reasoner.softened = self.watch is not None and self.watch.softens(self.step, self.attempt)
        try:
            with numbering(rows):
                tally = self.bridge.train_segment(segment, self.labelled)
        finally:
            reasoner.softened = False
        if self.priors:
            self.priors.observe(self.step, segment)
        self.tally += tally
        self.step += 1
        if self.watch and self.watch.is_due(self.step):
            self._review(self.watch)
        loop, position = divmod(max(self.step - 1, 0), self.plan.steps_a_loop)
        progress = Progress(
            self.step, self.plan.steps, loop + 1, self.attempt + 1, tally.loss, self.tally.skipped
        )
        if self.step and (position + 1 == self.plan.steps_a_loop or self.step == self.plan.steps):
            progress.record = self._end_loop(loop + 1)
        return progress

    def _review(self, watch: Watch) -> None:
        """Look at the network, and leave this attempt if it is stuck or has not beaten an earlier one."""
        stuck, attempts = watch.check(self.step), self.attempts
        if stuck and attempts.may_restart:
            self._go_to(attempts.after_stuck(self._snapshot(), stuck, self._say))
            if self.step == 0:
                watch.forget_names(self.attempt)
        elif self.step == self.plan.steps and attempts.rival:
            self._go_to(attempts.after_end(self._snapshot(), watch.look().revised, self._say))
        if self.step == self.plan.steps and (doubt := watch.doubt()) and ranks.rank() == 0:
            logger.warning(doubt)

    def _end_loop(self, loop: int) -> dict[str, Any]:
        tally, chores, last = self.tally, self.chores, self.step == self.plan.steps
        skipped = ", ".join(f"{count} {_REASONS[why]}" for why, count in tally.skipped.items() if count)
        if loop == 1 and not tally.trained and not (tally.rejected and self.labelled):
            raise InputError(
                f"there is nothing to train on, since every example was skipped: {skipped}{self._hint()}"
            )
        if skipped and ranks.rank() == 0:
            logger.warning("loop %d trained on %d examples and skipped %s", loop, tally.trained, skipped)
        record: dict[str, Any] = {"loop": loop, "step": self.step, "loss": tally.loss}
        record |= {"trained": tally.trained, **tally.skipped}
        for name, prior in self.kb.priors.items():
            record.setdefault("priors", {})[str(name)] = {str(value): p for value, p in prior.items()}
        self._count_time()
        if chores.eval_interval and (last or loop % chores.eval_interval == 0):
            record |= self.bridge.evaluate(chores.validation, f"loop {loop}", self.bridge.corrects)
        if chores.save_interval and (last or loop % chores.save_interval == 0) and ranks.rank() == 0:
            self.bridge.model.save(save_path=Path(chores.save_dir or "", f"model_checkpoint_loop_{loop}.pth"))
        self._clock, self.tally = time.perf_counter(), Tally()
        self.history.append(record)
        return record

    def _hint(self) -> str:
        reasoner, results = self.bridge.reasoner, self.data.raw("Y")
        if reasoner.max_revision != -1:
            return f". max_revision={reasoner.max_revision} may be too low"
        return (
            f". The first result is {results[0]!r}" if self.tally.impossible and results is not None else ""
        )

    def _say(self, event: str) -> None:
        self.bridge.events.append(event)
        if ranks.rank() == 0:
            logger.warning(event)

    def _count_time(self) -> None:
        before, self._clock = self._clock, time.perf_counter()
        self.bridge.seconds += self._clock - before

    def _identity(self) -> dict[str, Any]:
        results = self.data.raw("Y")
        observed = [r.tolist() if hasattr(r, "tolist") else r for r in (results, self.data.length)]
        known = self.data.raw("known_label").groups if "known_label" in self.data else {}
        return {
            "knowledge base's fingerprint": self.kb.fingerprint,
            "number of examples": self.plan.examples,
            "checksum of the results": zlib.crc32(repr([observed, self.data.raw("facts")]).encode()),
            "reasoner": type(self.bridge.reasoner).__name__,
            "reasoner's options": {
                name: value
                for name, value in vars(self.bridge.reasoner).items()
                if type(value) in (int, float, str)
            },
            "number of known labels": sum(int((rows.flat() >= 0).sum()) for rows in known.values()),
            "segment size": self.plan.segment_size,
            "number of steps": self.plan.steps,
            "option shuffle": self.plan.shuffle,
            "seed": self.plan.seed,
            "stuck-watch": bool(self.watch),
            "learning of priors": bool(self.priors),
        }

    def _parts(self) -> dict[str, Any]:
        parts = {"model": self.bridge.model, "priors": self.priors, "watch": self.watch}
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
        report = {"events": self.bridge.events, "seconds": self.bridge.seconds}
        return {"now": self._snapshot(), "attempts": vars(self.attempts), **report}

    def _load(self, state: State) -> None:
        self._go_to(state["now"])
        self.attempts = Attempts(**state["attempts"])
        self.bridge.events, self.bridge.seconds = state["events"], state["seconds"]
