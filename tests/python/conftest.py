"""Fixtures for the tests of convolo.torch."""

import collections

import pytest

from convolo._binding import native


@pytest.fixture
def packings(monkeypatch):
    """Counts the functions that are made from weights, and from other functions."""
    counts = collections.Counter()

    def count(name, label):
        original = getattr(native, name)
        monkeypatch.setattr(native, name, lambda *arguments: counts.update([label]) or original(*arguments))

    count("make_function", "made")
    count("reshape_function", "reshaped")
    return counts


@pytest.fixture
def two_threads():
    torch = pytest.importorskip("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
