"""Plugins of other packages, found as installed ones are."""

import sys
import tomllib
from pathlib import Path

import pytest

from moorage_core.state import State
from moorage_wire.api_pb2 import ApplyPolicyRequest
from tests.policy.writing import refusal_of, rules_of, with_plugins
from tests.support.world import World

EXAMPLE = Path(__file__).parents[2] / "ops/example-plugin"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a module and its entry points out as an installer does."""
    modules = []

    def install(module, code, points):
        info = tmp_path / f"{module}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(
            "[moorage.plugins]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
        )
        (tmp_path / f"{module}.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def example(install):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    code = (EXAMPLE / "moorage_cheapest.py").read_text()
    install("moorage_cheapest", code, project["entry-points"]["moorage.plugins"])


def plugin_that(statement):
    return f"""
import numpy as np
from moorage_core.policy.plugin import *

class Mine(Plugin):
    def configure(self, rules):
        {statement}
"""


def test_the_example_fills_the_cheapest_node_first(example):
    world = World()
    for labels in ({}, {"price": "3"}, {"price": "0.5"}, {"price": "2"}):
        world.add_nodes(cpu=1, labels=labels)
    world.send(apply_policy=ApplyPolicyRequest(source=(EXAMPLE / "policy.yaml").read_text(), origin="p"))
    assert [world.node_of(world.submit()) for _ in range(2)] == ["n3", "n4"]


def test_an_installed_plugin_is_checked_as_the_built_in_ones_are(example):
    assert "Did you mean 'cheapest'?" in refusal_of(with_plugins("cheepest"))
    assert "Did you mean 'label'?" in refusal_of(with_plugins("cheapest, arguments: {lable: a}"))
    assert "from 0 to 10000" in refusal_of(with_plugins("cheapest, arguments: {weight: -1}"))
    assert rules_of(with_plugins("cheapest, enableNodeOrder: false")).node_costs == []


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import not_installed", "'mine' failed with ModuleNotFoundError"),
        ("def (", "'mine' failed with SyntaxError"),
        ("raise SystemExit(1)", "'mine' failed with SystemExit"),
        ("Mine = 3", "no subclass of Plugin"),
        (plugin_that("1 / 0"), "'mine' failed with ZeroDivisionError"),
        (plugin_that("raise InvalidInput('Give a region.')"), "Give a region."),
        (plugin_that("rules.node_costs.append(lambda state: state.prices)"), "AttributeError"),
        (plugin_that("rules.node_costs.append(lambda state: np.zeros(7))"), "shape (7,)"),
        (plugin_that("rules.node_costs.append(lambda state: [np.nan])"), "outside -10000 to 10000"),
        (plugin_that("rules.shields.append(lambda state, lines: [0.5])"), "TypeError"),
        (plugin_that("rules.line_orders.append(LineOrder(2, lambda state, lines: [2]))"), "outside 0 to 1"),
        (plugin_that("rules.line_orders.append(LineOrder(2**30, lambda state, lines: [0]))"), "under 2**48"),
    ],
    ids=lambda text: text[-24:].strip(),
)
def test_a_broken_plugin_is_refused_and_harms_no_policy_without_it(install, code, words):
    install("mine", code, {"mine": "mine:Mine"})
    refusal = refusal_of(with_plugins("priority", "mine"))
    assert refusal.startswith("p.yaml, line 5: ")
    assert words in refusal
    assert rules_of(with_plugins("drf")).fair_share


def test_two_packages_cannot_offer_one_name(install):
    for module in ("first", "second"):
        install(module, plugin_that("pass"), {"mine": f"{module}:Mine"})
    assert "both first:Mine and second:Mine" in refusal_of(with_plugins("mine"))


def test_a_plugin_that_fails_only_later_loses_its_say_with_a_warning(install):
    cost = "rules.node_costs.append(lambda state: [1 / state.nodes.size])"
    install("mine", plugin_that(cost), {"mine": "mine:Mine"})
    [costs] = rules_of(with_plugins("mine")).node_costs
    with pytest.warns(UserWarning, match="'mine' failed.*ZeroDivisionError"):
        assert costs(State()).tolist() == []
