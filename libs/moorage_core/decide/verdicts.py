"""What becomes of one node that fails its jobs. docs/quarantine.md tells the same in words.

From the node alone, a broken node and a run of broken jobs look the same. So a suspect is avoided until
like jobs have worked elsewhere, and is then tried again. Only failures that come back each time convict it.
"""

import math
from statistics import fmean

from moorage_core import limits
from moorage_core.decide.evidence import NEVER, RECENT_US, Evidence, Tally
from moorage_core.policy.rules import SECOND_US, Quarantine
from moorage_core.quantities import format_duration
from moorage_core.reliability import SUBMITTER_RISK
from moorage_core.resources import JOBS_COLUMN
from moorage_core.state import State
from moorage_wire.health_pb2 import (
    HEALTH_ON_TRIAL,
    HEALTH_PROBING,
    HEALTH_QUARANTINED,
    HEALTH_SUSPECT,
    Case,
    HealthChanged,
)

# How unlikely it must be that the jobs alone caused a streak, to suspect the node and to convict it.
SUSPICIOUS, _CONCLUSIVE = math.log(1e3), math.log(1e6)
_CONFIRMATIONS, _USERS = 2, 3
# After so many failures in a row, one that has come back is enough.
_LONG_STREAK = 10
_MINUTE_US = 60 * SECOND_US
_SUSPECT_FOR_US, _TRIAL_FOR_US = 10 * _MINUTE_US, _MINUTE_US
# Like jobs are kept off a suspect for a minute for each that waits, and at most this long.
_KEPT_OFF_US = 60 * _MINUTE_US
_SHORTEST_PROOF_US = 10 * SECOND_US
_LONGEST_QUARANTINE_US = 6 * 60 * _MINUTE_US


class Hearing:
    def __init__(self, state: State, settings: Quarantine, evidence: Evidence, node: int) -> None:
        self._state, self._settings, self._evidence, self._node = state, settings, evidence, node
        self._records = records = state.reliability.records
        self._case = state.reliability.cases.get(node) or Case()
        self._now_us, self._streak = state.time_us, int(records.streak[node])
        self._kin: list[int] = [kin for kin in records.kin[node].tolist() if kin]
        # A job has worked once it has run well past the time in which the others failed.
        longest_us = math.ceil(records.longest_us[node] / SECOND_US) * SECOND_US
        self._patience_us = max(self._case.patience_us, 2 * longest_us + _SHORTEST_PROOF_US)
        # When time alone could change the verdict.
        self.next_us = NEVER

    def verdict(self, can_spare: bool) -> HealthChanged | None:
        """None if all stays as it is."""
        health, records, node = self._case.health, self._records, self._node
        if health == HEALTH_QUARANTINED:
            return self._probe() if self._is_past(self._case.until_us) else None
        if health == HEALTH_PROBING:
            return self._judge_probe()
        first_us = int(records.first_us[node])
        if (health and not records.judged[node]) or self._worked_here(first_us):
            return self.clear("a job has worked there")
        if 2 * sum(self._is_broken(kin, first_us) for kin in self._kin) > len(self._kin):
            return self.clear("its jobs fail on other nodes too")
        if self._streak > records.judged[node]:
            return self._judge_failure(can_spare)
        if health == HEALTH_ON_TRIAL:
            return self._end_trial() if self._is_past(self._case.since_us + _TRIAL_FOR_US) else None
        return self._judge_suspect() if health else None

    def clear(self, reason: str) -> HealthChanged:
        return self._change(Case(), reason if self._case.health else "", cleared=True)

    def _is_broken(self, kin: int, since_us: int) -> bool:
        """Earlier failures elsewhere count only while none runs there that could show it to be mended."""
        if self._elsewhere(kin, since_us).is_broken:
            return True
        return (
            not self._evidence.runs_elsewhere(kin)
            and self._elsewhere(kin, self._now_us - RECENT_US).is_broken
        )

    def _judge_failure(self, can_spare: bool) -> HealthChanged | None:
        records, node, case = self._records, self._node, self._case
        latest, suspected_us = int(records.latest_kin(node)), int(records.suspected_us[node])
        is_suspect = case.health == HEALTH_SUSPECT
        confirmed = bool(suspected_us) and not is_suspect and self._elsewhere(latest, suspected_us).works
        proof = self._proof(int(records.confirmations[node]) + confirmed)
        failed = f"{self._streak} jobs in a row failed there"
        if proof and can_spare:
            return self._quarantine(0, f"{failed}, {proof}", confirmed)
        kept_off = sorted({*case.kept_off, *filter(self._must_keep_off, self._kin)})[: limits.KINDS_KEPT_OFF]
        if is_suspect and kept_off == case.kept_off[:] and bool(proof) == case.needed:
            return self._judge_suspect()
        since_us = case.since_us if is_suspect and (case.kept_off or not kept_off) else self._now_us
        suspect = Case(health=HEALTH_SUSPECT, since_us=since_us, kept_off=kept_off, needed=bool(proof))
        reason = f"{failed}, {proof}, but its pool cannot spare it" if proof else failed
        return self._change(suspect, reason, confirmed=confirmed)

    def _proof(self, confirmations: int) -> str:
        """Why the jobs cannot be to blame; or empty."""
        first_us = int(self._records.first_us[self._node])
        # Jobs fail sooner than they succeed, so those still running may yet speak for it.
        undecided = self._evidence.on_node(self._node, first_us, self._patience_us).undecided
        if self._streak < max(limits.FAILURES_FOR_QUARANTINE, 2 * undecided):
            return ""
        users = self._evidence.users(self._kin)
        is_mixed = len(users) >= _USERS and 2 * max(users.values()) <= len(self._kin)
        if is_mixed and self._records.surprise[self._node] >= _CONCLUSIVE:
            return f"of {len(users)} users whose jobs seldom fail"
        if confirmations < (1 if self._streak >= _LONG_STREAK else _CONFIRMATIONS):
            return ""
        risks = {kin: self._usual_risk(kin, first_us) for kin in self._kin}
        surprise = self._streak * fmean(-math.log(risks[kin]) for kin in self._kin)
        return "while like jobs worked on other nodes" if surprise >= _CONCLUSIVE else ""

    def _usual_risk(self, kin: int, first_us: int) -> float:
        """Of late, apart from this streak. 1 if none has worked elsewhere: a failure then proves nothing."""
        since_us = first_us - RECENT_US
        elsewhere = self._elsewhere(kin, since_us)
        here = self._evidence.earlier_on_node(self._node, kin, since_us, first_us)
        worked, failed = elsewhere.worked + here.worked, elsewhere.failed + here.failed
        return max(SUBMITTER_RISK, failed / (worked + failed)) if elsewhere.worked else 1.0

    def _must_keep_off(self, kin: int) -> bool:
        """Being the last choice does not help once the others are full."""
        is_long = self._streak >= limits.FAILURES_FOR_QUARANTINE
        return self._evidence.runs_elsewhere(kin) or (
            is_long and self._evidence.backlog(kin, self._now_us) > 0
        )

    def _judge_suspect(self) -> HealthChanged | None:
        case, evidence = self._case, self._evidence
        if working := {kin for kin in self._kin if self._elsewhere(kin, case.since_us).works}:
            # The failure of any other would confirm nothing.
            return self._try("like jobs have since worked on other nodes", {*case.kept_off} - working)
        if not case.kept_off:
            is_over = self._is_past(int(self._records.latest_us[self._node]) + _SUSPECT_FOR_US)
            return self._change(Case(), "no job has failed there for a while") if is_over else None
        waiting = sum(evidence.backlog(kin, case.since_us) for kin in case.kept_off)
        if self._is_past(case.since_us + min(max(1, waiting) * _MINUTE_US, _KEPT_OFF_US)):
            return self._try("nothing is known yet of like jobs on other nodes", set())
        return None

    def _try(self, reason: str, kept_off: set[int]) -> HealthChanged:
        trial = Case(health=HEALTH_ON_TRIAL, failed=sorted(set(self._kin)), kept_off=sorted(kept_off))
        return self._change(self._for_one_job(trial), reason)

    def _end_trial(self) -> HealthChanged:
        case, evidence = self._case, self._evidence
        waiting = [kin for kin in case.kept_off if evidence.backlog(kin, case.since_us)]
        is_untried = self._state.nodes.used[self._node, JOBS_COLUMN] < case.slots
        if is_untried and waiting:
            suspect = Case(health=HEALTH_SUSPECT, since_us=self._now_us, kept_off=waiting)
            return self._change(suspect, "no job came for its trial")
        return self._change(Case(), "no job has failed there since its trial began")

    def _probe(self) -> HealthChanged:
        probing = Case(health=HEALTH_PROBING, failed=self._case.failed, probes=self._case.probes)
        probing.patience_us = self._case.patience_us
        return self._change(self._for_one_job(probing), "it may take one job", cleared=True)

    def _judge_probe(self) -> HealthChanged | None:
        if self._worked_here(self._case.since_us):
            return self.clear("a probe has worked there")
        if not self._streak:
            return None
        # A job that was likely to fail anywhere does not lengthen the wait.
        is_telling = self._records.surprise[self._node] >= math.log(2)
        return self._quarantine(self._case.probes + bool(is_telling), "a probe failed there")

    def _quarantine(self, probes: int, reason: str, confirmed: bool = False) -> HealthChanged:
        first_us = self._settings.probe_after_us
        wait_us = min(first_us << min(probes, 32), max(first_us, _LONGEST_QUARANTINE_US))
        case = Case(
            health=HEALTH_QUARANTINED,
            since_us=self._now_us,
            until_us=self._now_us + wait_us,
            failed=self._case.failed if self._case.health == HEALTH_PROBING else sorted(set(self._kin)),
            probes=probes,
            patience_us=self._patience_us,
        )
        reason = f"{reason}; the next probe is in {format_duration(wait_us / SECOND_US)}"
        return self._change(case, reason, confirmed=confirmed)

    def _for_one_job(self, case: Case) -> Case:
        case.since_us, case.slots = self._now_us, int(self._state.nodes.used[self._node, JOBS_COLUMN]) + 1
        return case

    def _change(
        self, case: Case, reason: str, cleared: bool = False, confirmed: bool = False
    ) -> HealthChanged:
        return HealthChanged(
            nodes=[self._node], case=case, reason=reason, cleared=cleared, confirmed=confirmed
        )

    def _worked_here(self, since_us: int) -> bool:
        return self._awaited(self._evidence.on_node(self._node, since_us, self._patience_us)).worked > 0

    def _elsewhere(self, kin: int, since_us: int) -> Tally:
        return self._awaited(self._evidence.elsewhere(kin, since_us, self._patience_us))

    def _awaited(self, tally: Tally) -> Tally:
        self.next_us = min(self.next_us, tally.next_us)
        return tally

    def _is_past(self, time_us: int) -> bool:
        if time_us > self._now_us:
            self.next_us = min(self.next_us, time_us)
        return time_us <= self._now_us
