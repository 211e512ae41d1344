# pip builds and installs the Python package; Automake only distributes it.
EXTRA_DIST += pyproject.toml setup.py MANIFEST.in \
    python/convolo/py.typed tests/python/check_wheel \
    $(wildcard $(addprefix $(srcdir)/,python/convolo/*.py python/convolo/*/*.py python/convolo/*/*/*.py tests/python/*.py))
