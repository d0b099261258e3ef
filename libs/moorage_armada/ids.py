"""Armada's job and run ids, as reversible spellings of an installation, a job number and an attempt."""

import re

_CROCKFORD = "0123456789abcdefghjkmnpqrstvwxyz"
_JOB_DIGITS = 15
_ANY_RUN = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}")


def is_run_id(text: str) -> bool:
    """Of any installation. Armada's own have another version."""
    return bool(_ANY_RUN.fullmatch(text))


class Ids:
    """A job id has a ULID's form and ends in the job's number. A run id is a UUID of version 8."""

    def __init__(self, incarnation: str) -> None:
        bits = int(incarnation, 16)
        self._job_prefix = "0" + "".join(_CROCKFORD[bits >> shift & 31] for shift in range(45, -1, -5))
        self._run_prefix = f"{incarnation[:8]}-{incarnation[8:12]}-8"
        self._job = re.compile(rf"{self._job_prefix}(\d{{{_JOB_DIGITS}}})", re.ASCII | re.IGNORECASE)
        self._run = re.compile(
            rf"{self._run_prefix}([0-9a-f]{{3}})-8([0-9a-f]{{3}})-([0-9a-f]{{12}})", re.IGNORECASE
        )

    def job(self, number: int) -> str:
        return f"{self._job_prefix}{number:0{_JOB_DIGITS}}"

    def run(self, number: int, attempt: int) -> str:
        return f"{self._run_prefix}{attempt >> 12:03x}-8{attempt & 0xFFF:03x}-{number:012x}"

    def number_of(self, job_id: str) -> int:
        """0 if it is none of this installation's."""
        match = self._job.fullmatch(job_id)
        return int(match[1]) if match else 0

    def attempt_of(self, run_id: str) -> tuple[int, int] | None:
        """The job's number and the attempt. None if it is none of this installation's."""
        match = self._run.fullmatch(run_id)
        return (int(match[3], 16), int(match[1] + match[2], 16)) if match else None
