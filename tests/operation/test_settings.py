import re
from pathlib import Path

import pytest

from cli.runtime.embedded import DataFolder
from tests.settings import VARIABLES
from turnout.core.errors import NotConfigured
from turnout.core.settings import Settings, load_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TURNOUT_RETENTION_DAYS", "-1"),
        ("TURNOUT_SHUTDOWN_SECONDS", "soon"),
        ("TURNOUT_TEMPORAL_ADDRESS", "https://temporal.example"),
        ("TURNOUT_TEMPORAL_API_KEY", "two\nlines"),
        ("TURNOUT_TEMPORAL_TLS_CA_FILE", "missing.pem"),
        ("TURNOUT_TEMPORAL_TLS_CERT_FILE", __file__),
        ("TURNOUT_ENCRYPTION_KEYS", "too-short"),
    ],
)
def test_a_wrong_setting_is_named_without_its_value(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(NotConfigured, match=name) as refusal:
        load_settings()
    assert value not in str(refusal.value)


def test_the_example_file_lists_every_setting():
    listed = re.findall(r"^#(\w+)=", (Path(__file__).parents[2] / ".env.example").read_text(), re.MULTILINE)

    assert set(VARIABLES) - set(listed) == set()


def test_a_data_folder_never_gets_the_key_for_temporal_cloud(tmp_path):
    settings = DataFolder(tmp_path).settings(Settings(temporal_api_key="for-the-cloud"))

    assert (settings.temporal_api_key, settings.temporal_tls) == (None, False)
