# pip builds and installs the Python package; Automake only distributes it.
EXTRA_DIST += pyproject.toml setup.py MANIFEST.in \
    bench/models.py bench/scipy_calls.py bench/sweep.py bench/sweep_problems.py bench/training.py bench/workloads.py \
    python/convolo/py.typed tests/python/check_wheel \
    $(wildcard $(addprefix $(srcdir)/,python/convolo/*.py python/convolo/*/*.py python/convolo/*/*/*.py tests/python/*.py))
