"""Our side of the headline: `abl-logic train ARGUMENTS`, with a clock on the reasoner's queries."""

import json
import sys
import time
from pathlib import Path

from abl_logic.cli.train import command
from abl_logic.knowledge.load import warm_up


def main(out: Path, arguments: list[str]) -> None:
    warm_up()  # As the command does, before torch is imported.
    from abl_logic.reasoning import Reasoner

    abduce, spent = Reasoner.batch_abduce, {"query_seconds": 0.0, "queries": 0}

    def timed(reasoner, examples):
        start = time.perf_counter()
        labels = abduce(reasoner, examples)
        spent["query_seconds"] += time.perf_counter() - start
        spent["queries"] += len(labels)
        return labels

    Reasoner.batch_abduce = timed
    command([*arguments, "--out", "run"], standalone_mode=False)
    out.write_text(json.dumps(json.loads(Path("run/metrics.json").read_text()) | spent))


if __name__ == "__main__":
    main(Path(sys.argv[-1]), sys.argv[1:-1])
