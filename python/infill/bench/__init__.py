"""`python -m infill.bench`, which runs the benchmarks of `infill bench` on PyTorch models."""
