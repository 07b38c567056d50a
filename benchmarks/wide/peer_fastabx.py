"""fastabx has the same interface as `abl_logic.abx`."""

from functools import partial

from benchmarks.wide import analysis

abx = partial(analysis.abx, library="fastabx")
