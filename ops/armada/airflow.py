"""The Airflow operator, from a virtual environment of its own."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from moorage_cli.local.certificates import self_signed
from moorage_cli.local.ports import LOOPBACK, reserve_port
from ops.armada.stage import HOST_EXECUTOR, Peer, Result, attempt, run, staged
from tests.system.inside import Alone, environment_of

_DAGS = Path(__file__).parent / "dags"


def check(peer: Peer) -> Iterator[Result]:
    assert peer.airflow
    with staged(peer, *HOST_EXECUTOR) as stage, ExitStack() as ports:
        stage.run("armadactl", "create", "queue", "work")
        folder, port = stage.installation.folder, reserve_port(ports)
        # The operator sends credentials only over TLS, so it gets a copy of the api that speaks that.
        (certificate := folder / "api.pem").write_text(self_signed())
        own = {
            "MOORAGE_TLS_CERT": str(certificate),
            "MOORAGE_GRPC_LISTEN": f"{LOOPBACK}:{port}",
            "MOORAGE_HTTP_LISTEN": f"{LOOPBACK}:{reserve_port(ports)}",
        }
        Alone(stage.installation, environment_of(stage.installation, "api") | own, "serve", "api")
        env = stage.env | {
            "AIRFLOW_HOME": str(folder / "airflow"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(_DAGS),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(certificate),
            "MOORAGE_URL": f"localhost:{port}",
            "MOORAGE_TOKEN": stage.home.token("api"),
        }
        airflow = str(peer.airflow / "bin" / "airflow")
        run([airflow, "db", "migrate"], env, seconds=600)

        def run_dag(name: str, state: str, words: str) -> None:
            output = run([airflow, "dags", "test", name], env, int(state == "failed"), seconds=600)
            states = [job.state for job in stage.client.jobs() if job.job_set.startswith(name)]
            assert states == [state] and words in output, f"{output}\nIts jobs: {states}"

        for title, *expected in (
            ("a task succeeds", "succeeds", "succeeded", "Submitted job"),
            ("a task fails with its job's reason", "fails", "failed", "exited with code 3"),
            ("an interrupted task attaches to its job again", "resumes", "succeeded", "Attached to existing"),
        ):
            yield attempt(title, partial(run_dag, *expected))
