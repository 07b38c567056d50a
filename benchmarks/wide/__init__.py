"""The workloads of `python -m benchmarks`.

`features.py` lists them. A workload is a function of a size that returns the call to time. A peer's module
has a function of the same name as ours, and both take their data from `inputs.py`.
"""
