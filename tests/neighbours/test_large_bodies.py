import random
import threading

import pytest

from api import dependencies
from turnout.core import secret_patterns
from turnout.core.db import paging
from turnout.core.redaction import MASK, redact
from turnout.intake import inbox


async def deliver(team, number, secret=None, **fields):
    issue = {
        "id": number,
        "key": f"PILOT-{number}",
        "fields": {"summary": "Hi", "issuetype": "Story", **fields},
    }
    bearer = {"Authorization": f"Bearer {secret or team.connection['webhook_secret']}"}
    return await team.api.post(team.webhook, json=issue, headers=bearer)


async def pages(team, path, **query):
    found = [await team.get(path, **query)]
    while cursor := found[-1]["next_cursor"]:
        found.append(await team.get(path, cursor=cursor, **query))
    return [page["items"] for page in found]


async def test_a_page_ends_at_its_bytes_and_the_next_has_the_rest(team, monkeypatch):
    monkeypatch.setattr(dependencies, "MAX_PAGE_BYTES", 100_000)
    monkeypatch.setattr(paging, "_CHARACTERS_AT_ONCE", 50_000)
    monkeypatch.setattr(paging, "_ROWS_AT_ONCE", 3)
    sizes = [10, 60_000, 10, 10, 10, 10, 20_000, 20_000, 10]  # an event holds its description three times
    sent = [
        (await deliver(team, number, description="x" * size)).json()["request_id"]
        for number, size in enumerate(sizes, 1)
    ]

    for limit, lengths in {1000: [3, 5, 1], 2: [2, 2, 2, 2, 1], 3: [3, 3, 2, 1]}.items():
        found = await pages(team, "/api/events", limit=limit)
        assert [len(page) for page in found] == lengths
        assert [each["id"] for page in found for each in page] == sent[::-1]


async def test_lists_that_are_put_together_are_bounded_too(one_team, monkeypatch):
    conversation = (await one_team.chat("Hello")).conversation_id
    await one_team.chat("Again", conversation_id=conversation)
    messages = f"/api/conversations/{conversation}/messages"
    actions = await one_team.items("/api/actions", limit=1000)
    monkeypatch.setattr(dependencies, "MAX_PAGE_BYTES", 1)

    assert [[each["turn"] for each in page] for page in await pages(one_team, messages)] == [[2], [1]]
    assert await pages(one_team, "/api/actions") == [[each] for each in actions]


async def test_a_large_webhook_is_redacted_off_the_event_loop(one_team, monkeypatch):
    threads = set()
    monkeypatch.setattr(inbox, "redact", lambda text: threads.add(threading.current_thread()) or redact(text))

    await deliver(one_team, 1, description="password=hunter2abc " * 2000)

    assert threads
    assert threading.current_thread() not in threads
    assert "hunter2abc" not in (await one_team.api.get("/api/events")).text


async def test_a_webhook_of_brackets_is_refused(one_team):
    reply = await deliver(one_team, 1, extra=[[[[[]]]]] * 20_000)
    assert (reply.status_code, "50,000 values" in reply.text) == (413, True)


async def test_a_remembered_secret_stops_working_the_moment_it_is_changed(team):
    path, new = f"/api/connections/{team.connection['id']}", "a-new-secret-that-is-long-enough"
    assert (await deliver(team, 1)).status_code == 200
    await team.api.patch(path, json={"webhook_secret": new})

    assert (await deliver(team, 1)).status_code == 401  # a duplicate
    assert (await deliver(team, 2, new)).status_code == 200
    await team.api.patch(path, json={"webhook_secret": new + "er"})
    assert (await deliver(team, 3, new)).status_code == 401
    assert len(await team.items("/api/events")) == 2


@pytest.mark.parametrize("seed", range(5))
def test_a_text_is_masked_the_same_in_stretches(monkeypatch, seed):
    pieces = [
        "token=a1b2c3d4",
        "ghp_" + "a1" * 18,
        'password = "two words"',
        "https://u:pw1@host",
        "\n",
        "word",
    ]
    text = " ".join(random.Random(seed).choices(pieces, weights=[1, 1, 1, 1, 3, 30], k=2000))
    whole = redact(text)
    monkeypatch.setattr(secret_patterns, "_STRETCH", 61)

    assert redact(text) == whole != text


def test_a_secret_that_outruns_a_stretch_is_masked_to_its_end():
    assert redact(f"password={'a1' * 200_000} and more") == f"password={MASK} and more"
