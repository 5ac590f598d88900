"""The dependencies' lower bounds keep out the releases that are known not to work."""

import tomllib

import pytest
from packaging.requirements import Requirement
from support import ROOT


@pytest.mark.parametrize(
    ("name", "version"),
    [
        pytest.param("pillow", "11.2.1", id="its wheels read no AVIF"),
        pytest.param("opencv-python-headless", "4.10.0.82", id="it was built for NumPy 1"),
    ],
)
def test_a_release_that_fails_is_not_allowed(name, version):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (wanted,) = [r for r in map(Requirement, project["dependencies"]) if r.name == name]
    assert version not in wanted.specifier
