"""What `why` says about a job on a node that is being moved, or is waiting to be."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.explain.holds import counted
from moorage_core.jobs import holds_node
from moorage_core.lifecycle import describe_end
from moorage_core.policy.rules import Rules
from moorage_core.shuffle.purposes import draining_nodes
from moorage_core.shuffle.shuffler import budget_left
from moorage_core.state import State


def first_mover(state: State, rows: Column, otherwise: int) -> int:
    """The first of these jobs that is being moved, or is waiting to be."""
    jobs = state.jobs
    rows = rows[state.lines.movable[jobs.line[rows]].astype(bool) & holds_node(jobs.state[rows])]
    rows = rows[draining_nodes(state)[jobs.node[rows]] | np.isin(jobs.number[rows], state.claims.job)]
    return int(rows[0]) if rows.size else otherwise


def about_moving(state: State, rules: Rules, row: int) -> str:
    """Empty for any other job."""
    jobs, claims, nodes = state.jobs, state.claims, state.nodes.described
    if not (state.lines.movable[jobs.line[row]] and holds_node(jobs.state[row])):
        return ""
    if held := claims.node[claims.job == jobs.number[row]].tolist():
        move = describe_end(int(jobs.cause[row]), None)
        return f"being {move}; room is held for it on node {nodes[held[0]].name}"
    if jobs.cause[row] or not draining_nodes(state)[jobs.node[row]]:
        return ""
    prospect = _prospect(state, rules, int(state.lines.gang_size[jobs.line[row]]))
    return f"on node {nodes[jobs.node[row]].name}, which is draining; {prospect}"


def _prospect(state: State, rules: Rules, members: int) -> str:
    if "shuffle" not in rules.actions:
        return "it stays, as the policy lacks the action shuffle"
    if members > (most := min(rules.shuffling.at_once, rules.shuffling.per_hour)):
        return f"it stays, as the policy moves at most {counted(most, 'job')} together"
    if members > budget_left(state, rules):
        return "it moves once the policy's budget for moves allows"
    return "it moves once it can start elsewhere"
