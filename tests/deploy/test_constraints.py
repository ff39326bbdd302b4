import re
import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.tools import ROOT


def test_every_dependency_is_pinned_to_a_version_that_the_project_allows():
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    waiting, seen = [Requirement(line) for group in groups for line in group], set()

    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        assert name in pins and pins[name] in requirement.specifier, f"constraints.txt lacks {requirement}"
        if name not in seen:
            seen.add(name)
            lines = (line for found in metadata.distributions(name=name) for line in found.requires or [])
            waiting += [
                needed
                for needed in map(Requirement, lines)
                if not needed.marker or needed.marker.evaluate({"extra": ""})
            ]
