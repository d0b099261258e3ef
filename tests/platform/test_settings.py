"""Secrets that are given in files."""

import pytest

from moorage_core.errors import InvalidInput
from moorage_platform.settings import Settings


def test_a_file_as_an_editor_saves_it_gives_a_list_of_tokens_and_the_variable_wins(tmp_path, monkeypatch):
    monkeypatch.delenv("MOORAGE_API_TOKENS", raising=False)
    monkeypatch.setenv("MOORAGE_API_TOKENS_FILE", str(file := tmp_path / "tokens"))
    with pytest.raises(InvalidInput, match="MOORAGE_API_TOKENS_FILE: cannot read"):
        Settings.from_environment()

    file.write_bytes(b"\xef\xbb\xbfann:one \r\n\r\nbob:two\r\n")
    assert Settings.from_environment().api_tokens == "ann:one,bob:two"
    monkeypatch.setenv("MOORAGE_API_TOKENS", "cy:three")
    assert Settings.from_environment().api_tokens == "cy:three"
