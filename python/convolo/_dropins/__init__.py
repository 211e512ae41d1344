"""What `convolo.ndimage`, `convolo.signal` and `convolo.dask` need to give SciPy's results."""
