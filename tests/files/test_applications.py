import pytest

from moorage import InvalidInput, NotFound
from tests.files.jobs import output_of, script, succeed


def test_a_job_gets_its_applications_settings_unless_it_has_its_own(client, tmp_path):
    for name in ("a", "b", "own"):
        (tmp_path / name).write_text(f"file-{name}")
    client.save_application(
        "tools",
        setup="export READY=yes",
        env={"A": "app", "B": "app"},
        files=[tmp_path / "a", tmp_path / "b"],
        cpu=2,
        memory="1Gi",
        grace="1m",
    )

    own = {"env": {"B": "own"}, "files": [f"{tmp_path}/own,path=b"], "cpu": 1, "grace": 0}
    job = succeed(client, "echo $READY $A $B $(cat a) $(cat b)", application="tools", **own)
    assert b"".join(client.logs(job)) == b"yes app own file-a file-own\n"
    spec = client.job(job).spec
    assert (spec.application, spec.grace_s) == ("tools@1", 0)
    assert spec.resources == {"cpu": "1", "memory": "1Gi"}


def test_a_job_keeps_the_version_that_it_was_submitted_with(client):
    client.save_application("model", env={"VERSION": "one"})
    held = client.submit(script("echo $VERSION", application="model", hold=True))
    assert client.save_application("model", env={"VERSION": "two"}).id == "model@2"

    client.release(held)
    assert b"".join(client.logs(held, follow=True)) == b"one\n"
    assert output_of(client, "echo $VERSION", application="model") == "two\n"
    assert output_of(client, "echo $VERSION", application="model@1") == "one\n"


def test_a_disabled_or_unknown_application_is_refused_by_field(client):
    client.save_application("old")
    client.save_application("old")
    client.disable_application("old")
    assert client.save_application("old").disabled

    with pytest.raises(InvalidInput, match=r"specs\[1\]\.application: 'old' is disabled"):
        client.submit_many([script("true"), script("true", application="old@1")])
    for reference in ("absent", "old@4"):
        with pytest.raises(NotFound, match=r"^application: "):
            client.submit(script("true", application=reference))
    with pytest.raises(InvalidInput, match="NAME@VERSION"):
        client.submit(script("true", application="old@latest"))
    client.enable_application("old")
    assert output_of(client, "echo again", application="old@1") == "again\n"


def test_the_commands_save_show_and_disable(installation):
    installation.cli("app", "save", "torch", "--env", "MODE=fast", "--description", "[bold]2.5")

    assert "MODE=fast" in installation.cli("app", "show", "torch@1").stdout
    assert installation.json("app", "disable", "torch")["disabled"]
    [row] = [line for line in installation.cli("app", "list").stdout.splitlines() if "torch" in line]
    assert "disabled" in row and row.endswith("[bold]2.5")
    refused = installation.cli("run", "--app", "torch", "--", "true", check=False)
    assert (refused.returncode, "moorage app enable torch" in refused.stderr) == (2, True)
