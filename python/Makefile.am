# pip builds and installs the Python package; Automake only distributes it.
EXTRA_DIST += pyproject.toml setup.py MANIFEST.in python/convolo/py.typed \
    $(wildcard $(addprefix $(srcdir)/python/convolo/,*.py */*.py */*/*.py))
