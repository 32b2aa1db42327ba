"""Every public name says what it takes, gives and raises, with an example that runs."""

import doctest
import inspect

import pytest

import ocerl

EXPORTED = {
    **{name: getattr(ocerl, name) for name in ocerl.__all__ if name != "instances"},
    **{f"instances.{name}": getattr(ocerl.instances, name) for name in ocerl.instances.__all__},
}


@pytest.mark.parametrize("name", EXPORTED)
def test_it_has_its_sections(name):
    thing = EXPORTED[name]
    text = inspect.getdoc(thing)
    assert "Examples:" in text
    assert ">>> " in text
    if inspect.isfunction(thing):
        signature = inspect.signature(thing)
        assert [key for key in signature.parameters if f"{key}:" not in text] == []
        assert "Returns:" in text or signature.return_annotation in (None, "None")
        assert "Raises:" in text or not signature.parameters


@pytest.mark.parametrize("name", EXPORTED)
def test_its_examples_run(name, tmp_path, monkeypatch):
    """A class's examples include those of its methods."""
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(EXPORTED[name], name, globs={}):
        runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0
