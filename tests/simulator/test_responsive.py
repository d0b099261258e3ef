from tests.simulator.logs import Job, random_jobs, write_swf

HOUR = 3600


def starts(simulate, jobs, policy="responsive", processors=4):
    result = simulate.json("--swf", write_swf(jobs, processors), "--policy", policy, "--jobs")
    return [job["started_s"] for job in result["job_list"]]


def test_of_two_equal_requests_that_of_the_user_whose_jobs_were_short_goes_first(simulate):
    past = [Job(0, 5 * HOUR, 2, 6 * HOUR, user=1), Job(0, 60, 2, 6 * HOUR, user=2)]
    full = Job(6 * HOUR, HOUR, 4, HOUR, user=3)
    older, younger = (Job(6 * HOUR + user, 100, 4, 6 * HOUR, user) for user in (1, 2))
    assert starts(simulate, [*past, full, older, younger])[3:] == [7 * HOUR + 100, 7 * HOUR]


def test_a_job_that_was_short_before_passes_a_reservation(simulate):
    past, running = Job(0, 60, 1, 10 * HOUR, user=2), Job(100, HOUR, 3, HOUR)
    wide, again = Job(200, 600, 4, 600), Job(100 + HOUR - 30, 60, 1, 10 * HOUR, user=2)
    jobs = [past, running, wide, again]
    assert starts(simulate, jobs)[3] == again.submit
    assert starts(simulate, jobs, "easy")[3] == 100 + HOUR + 600


def test_a_stream_of_short_jobs_does_not_starve_a_wide_one(simulate):
    stream = [Job(600 * number, 1000, 1, 1200, user=2) for number in range(1000)]
    wide = Job(1, 10 * HOUR, 4, 10 * HOUR)
    assert starts(simulate, [stream[0], wide, *stream[1:]])[1] < 97 * HOUR < stream[-1].submit


def test_no_start_depends_on_the_run_time_of_an_unfinished_job(simulate):
    jobs = random_jobs(1, count=200, processors=16)
    before = starts(simulate, jobs, processors=16)
    now = sorted(before)[100]
    longer = [
        job._replace(run=job.limit) if start + job.run > now else job
        for job, start in zip(jobs, before, strict=True)
    ]
    after = starts(simulate, longer, processors=16)
    assert after != before
    assert [min(start, now + 1) for start in after] == [min(start, now + 1) for start in before]
