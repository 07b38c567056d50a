"""One self-contained HTML page about a run."""

import base64
import io
import math
from dataclasses import asdict, dataclass
from typing import Any

import jinja2

from abl_logic.data.batch import Batch
from abl_logic.data.cells import format_value, label_texts
from abl_logic.runs.folder import copied_sources
from abl_logic.runs.journal import read_log
from abl_logic.runs.review import Case, confusions, scan, separation
from abl_logic.runs.run import Run

PICTURE_SIDE = 96


@dataclass
class Chart:
    """Lines of (step, value), with the round values that mark the vertical axis."""

    title: str
    lines: dict[str, list[tuple[int, float]]]
    steps: int
    ticks: list[float]


def render_report(run: Run) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    dataset, found = run.dataset, scan(run)
    judged = dataset.test or dataset.val or dataset.train
    tables = confusions(run, judged)
    return pages.get_template("report.html.jinja").render(
        name=run.folder.path.resolve().name,
        metrics=run.metrics,
        options={name: value for name, value in asdict(run.options).items() if value not in (None, {})},
        versions=run.record.versions,
        sources=copied_sources(run.given_kb),
        learned_program=next(iter(run.kb.sources.values())),
        charts=_charts(read_log(run.folder.log)),
        judged_on="training" if judged is dataset.train else "held-out",
        overlaps=dataset.overlap_warnings(),
        confusions=tables,
        separation=separation(run, judged, tables),
        scan=found,
        most_revised=[_card(run, case) for case in found.most_revised],
        impossible=[_card(run, case) for case in found.first_impossible],
    )


def _charts(entries: list[dict[str, Any]]) -> list[Chart]:
    several = len({entry["attempt"] for entry in entries}) > 1
    charts = []
    for title, suffix in ("Training loss", "loss"), ("Accuracy on held-out examples", "accuracy"):
        lines: dict[str, list[tuple[int, float]]] = {}
        for entry in entries:
            for key, value in entry.items():
                if key.endswith(suffix) and key != "epoch_loss" and math.isfinite(value):
                    name = key.replace("_", " ") + f", attempt {entry['attempt']}" * several
                    lines.setdefault(name, []).append((entry["step"], value))
        if values := [value for line in lines.values() for _, value in line]:
            ticks = _round_ticks(min(values), max(values))
            charts.append(Chart(title, lines, max(entry["step"] for entry in entries), ticks))
    return charts


def _round_ticks(low: float, high: float) -> list[float]:
    span = max(high - low, 0.01)
    power = 10 ** math.floor(math.log10(span / 4))
    gap = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 5)
    last = math.ceil(high / gap - 1e-9)
    return [round(tick * gap, 9) for tick in range(min(math.floor(low / gap), last - 1), last + 1)]


def _card(run: Run, case: Case) -> dict[str, Any]:
    examples = getattr(run.dataset, case.split)
    at, blank = case.example, [""] * len(case.read)
    labels = {group: rows[[at]] for group, rows in (examples.labels or {}).items()}
    columns = {
        "picture": [_data_url(examples, index) for index in examples.inputs(at)],
        "file": examples.files(at) or blank,
        "text": examples.texts(at) or blank,
        "read": case.read,
        "revised": case.revised or blank,
        "true": label_texts(run.kb, labels, examples[[at]].structures(run.kb))[0] if labels else blank,
    }
    return {
        "name": f"{examples.name(at)} ({case.split})",
        "result": format_value(examples.result(at)),
        "facts": [] if examples.facts is None else examples.facts[at],
        "inputs": [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)],
    }


def _data_url(examples: Batch, index: int) -> str:
    if (picture := examples.pool.picture(index)) is None:
        return ""
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    picture.save(png := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
