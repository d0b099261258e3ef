"""What the scheduler's watcher reports, poll by poll."""

import os

import pytest

from moorage_scheduler.policy_file import PolicyFile


@pytest.fixture
def path(tmp_path):
    (tmp_path / "policy.yaml").write_text("first")
    return tmp_path / "policy.yaml"


def watching(path):
    file = PolicyFile(path)
    assert file.poll().source == "first"
    return file


def reports(file):
    return [report for report in (file.poll() for _ in range(4)) if report]


def test_a_file_saved_unchanged_or_with_other_line_ends_is_not_reported_again(path):
    path.write_text("a\nb\n")
    file = PolicyFile(path)
    assert [(report.source, report.origin) for report in reports(file)] == [("a\nb\n", str(path))]
    path.write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    assert reports(file) == []


def test_an_editors_rename_is_one_change_although_the_file_was_gone_for_a_moment(path):
    file = watching(path)
    path.rename(path.with_suffix(".bak"))
    assert file.poll() is None
    path.write_text("other")
    assert [report.source for report in reports(file)] == ["other"]


def test_a_half_written_file_is_not_reported(path):
    file = watching(path)
    for text in ("", "sec"):
        path.write_text(text)
        assert file.poll() is None
    path.write_text("second")
    assert [report.source for report in reports(file)] == ["second"]


def test_a_config_maps_symlink_swap_is_seen(tmp_path):
    for version in ("first", "second"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "policy.yaml").write_text(version)
    (tmp_path / "..data").symlink_to("first")
    (tmp_path / "policy.yaml").symlink_to("..data/policy.yaml")
    file = watching(tmp_path / "policy.yaml")
    (tmp_path / "..next").symlink_to("second")
    (tmp_path / "..next").replace(tmp_path / "..data")
    assert [report.source for report in reports(file)] == ["second"]


@pytest.mark.parametrize(
    ("replace", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("first", "utf-16"), "not UTF-8"),
        (lambda path: path.symlink_to(path), "symbolic links"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_an_unreadable_file_is_reported_once_and_so_is_its_return(path, replace, cause):
    file = watching(path)
    path.unlink()
    replace(path)
    [report] = reports(file)
    assert report.source == ""
    assert str(path) in report.origin and cause in report.origin
    path.unlink(missing_ok=True)
    path.write_text("first")
    assert [report.source for report in reports(file)] == ["first"]
