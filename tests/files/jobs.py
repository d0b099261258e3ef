"""Shell scripts as jobs that start in their sandboxes."""

from moorage import Client, JobSpec


def script(text: str, **settings) -> JobSpec:
    return JobSpec(["sh", "-ec", text], **{"working_directory": "", **settings})


def succeed(client: Client, text: str, **settings) -> int:
    job = client.run(script(text, **settings), timeout=60)
    assert job.state == "succeeded", (job.reason, b"".join(client.logs(job.id, stderr=True)))
    return job.id


def output_of(client: Client, text: str, **settings) -> str:
    return b"".join(client.logs(succeed(client, text, **settings))).decode()
