from decimal import Decimal

import pytest

from tests.sprint.samples import BACKEND, CONFIG, DB
from turnout.core.errors import Invalid
from turnout.sprint.config import config_from_json
from turnout.sprint.guidelines import merged_threshold

TITLE = "## Confidence Threshold\n"


def threshold(*texts):
    return merged_threshold((f"g{number}.md", text) for number, text in enumerate(texts, 1))


@pytest.mark.parametrize(
    "text",
    [
        *(
            TITLE + value
            for value in ["0.75", "75%", "0,75", ".75", "75 %", "75,0 percent", "**0.75**", "`0.75`"]
        ),
        TITLE + "- 0.75",
        TITLE + "1. Use 0.75.",
        TITLE + "Since sprint 12 we use 0.75 (75%), see PAY-1.5.",
        TITLE + "The default is 0.6, but ours is\n\n0.75",
        TITLE + "The default is 0.6, but ours is\n\n.75",
        TITLE + "<!-- 0.6 -->\n~~0.7~~ 0.75",
        TITLE + "```\nthreshold: 0.75\n```",
        TITLE + "### Value\n0.75\n## Reviews\n0.9",
        TITLE + "0.5\n" + TITLE + "0.75",
        "```\n## Confidence Threshold\n0.1\n```\n" + TITLE + "0.75",
        "### 3. confidence threshold: 0.75",
        "## Confidence Threshold (default 0.6)\n0.75",
        "##Confidence Threshold\r\n0.75\r\n",
        "Confidence Threshold\n---\n0.75",
        "**Confidence Threshold**\n0.75\n### Next\n0.2",
    ],
)
def test_a_threshold_as_people_write_it(text):
    assert threshold(text) == Decimal("0.75")


def test_the_later_file_wins_if_it_has_the_section():
    silent = "## Notes\nConfidence threshold was 0.9 once.\n## Confidence threshold history\n0.2"
    assert threshold(silent) is None
    assert threshold(TITLE + "0.9", TITLE + "0", silent) == 0
    assert threshold(TITLE + "0", TITLE + "1") == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        *((value, "line 3: .* is outside 0 to 1") for value in ["1.5", "75", "-0.5", "\u22120.5", "101%"]),
        *((value, "line 3: cannot read") for value in ["3/4", "0.6-0.8", "0.7.5", "1e-1", "0.7x"]),
        ("0.7 or 0.8", "line 3: .* could be 0.7 or 0.8"),
        ("high\n## Next\n0.5", "line 1: .* holds no number"),
    ],
)
def test_a_bad_threshold_gives_the_file_and_line(body, message):
    with pytest.raises(Invalid, match=f"g2.md, {message}"):
        threshold(TITLE + "0.5", f"{TITLE}\n{body}", TITLE + "0.5")


def test_a_config_as_people_write_it():
    assert config_from_json(CONFIG.model_dump(mode="json"), "c.json") == CONFIG
    loose = {
        "jira": {},
        "label_mappings": {"Backend-Coding-Agent": "api, rest", DB: None},
        "governance": None,
    }
    config = config_from_json(loose, "c.json")
    assert config.label_mappings == {BACKEND: ["api", "rest"], DB: []}
    assert not config.approves(BACKEND)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"labelMappings": {"qa-agent": []}}, ", labelMappings: unknown agent 'qa-agent'"),
        (
            {"governance": {"approvedDomainAgents": ["db"]}},
            ", governance.approvedDomainAgents: unknown agent",
        ),
        ({"labelMapping": {}}, ": unknown setting 'labelMapping'. Did you mean labelMappings"),
        ({"governance": {"approvedAgents": []}}, ", governance: .*Did you mean approvedDomainAgents"),
        ({"approvedDomainAgents": []}, ": approvedDomainAgents belongs inside"),
        ({"labelMappings": []}, ", labelMappings: expected an object"),
        ({"labelMappings": {DB: [True]}}, ", labelMappings.db-coding-agent: expected text"),
        ({"labelMappings": {DB: ["x"] * 1001}}, ", labelMappings.db-coding-agent: the limit is 1,000"),
        ([], ": expected an object, found a list"),
    ],
)
def test_a_bad_config_gives_the_file_and_place(document, message):
    with pytest.raises(Invalid, match=f"c.json{message}"):
        config_from_json(document, "c.json")
