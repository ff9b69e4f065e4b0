import asyncio
import json
import threading

import openai
import psutil
import pytest

from cli.standins.server import Reply
from tests.actions.desk import Desk, call
from tests.deployment import events_of, eventually
from tests.office import Office, choice, is_routing

COMPLETIONS = ("POST", "/v1/chat/completions")


def is_reply(request):
    return not is_routing(request.json["messages"])


def pause_reply(team):
    """The next reply stops after its first word, until the event is set."""
    release = threading.Event()

    def act(request, serve):
        reply = serve()

        def chunks():
            yield from reply.chunks[:2]
            release.wait(60)
            yield from reply.chunks[2:]

        return Reply(headers=reply.headers, chunks=chunks())

    team.model.interfere(*COMPLETIONS, act, times=1, when=is_reply)
    return release


def break_reply(team):
    def act(request, serve):
        reply = serve()
        return Reply(headers=reply.headers, chunks=reply.chunks[:2])

    team.model.interfere(*COMPLETIONS, act, times=1, when=is_reply)


async def until_first_token(team, content):
    async with team.api.stream("POST", "/api/chat", json={"content": content}) as response:
        async for kind, data, id in events_of(response):
            if kind == "token":
                return (
                    response.headers["X-Request-Id"],
                    response.headers["X-Conversation-Id"],
                    data["text"],
                    id,
                )
    raise AssertionError("No token came.")


async def test_the_decision_comes_first_and_history_is_kept_across_agents(team):
    office = await Office.of(team)
    first = await team.chat("Where is my invoice?")
    same = {"conversation_id": first.conversation_id}
    second, third = await team.chat("Book a flight", **same), await team.chat("and tomorrow?", **same)
    pinned = await team.chat("yes", agent_id=office.billing, **same)

    assert [*first.kinds[:3], first.kinds[-1]] == ["accepted", "decision", "token", "done"]
    assert "".join(token["text"] for token in first.all("token")) == first.done["text"]
    ways = [(turn.decision["tier"], turn.decision["target"]) for turn in (first, second, third, pinned)]
    assert ways == [
        ("llm", "Billing"),
        ("llm", "Travel"),
        ("conversation", "Travel"),
        ("override", "Billing"),
    ]
    assert "Billing heard: Where is my invoice?" in json.dumps(team.model.requests[-2]["messages"])
    turns = await team.items(f"/api/conversations/{first.conversation_id}/messages")
    assert [turn["turn"] for turn in turns] == [4, 3, 2, 1]
    assert [each["title"] for each in await team.items("/api/conversations")] == ["Where is my invoice?"]


async def test_a_follow_up_that_only_the_model_knows_is_not_cached(office):
    first = await office.team.chat("Book a flight")
    office.route = lambda messages: choice(None, follow_up=True)
    second = await office.team.chat("Mejor por la tarde", conversation_id=first.conversation_id)

    assert second.decision["target"] == "Travel"
    assert (await office.preview("Mejor por la tarde", source="chatbot"))["tier"] == "none"


async def test_a_dropped_client_resumes_and_a_second_message_has_to_wait(office):
    team, release = office.team, pause_reply(office.team)
    request_id, conversation_id, start, position = await until_first_token(team, "An invoice")
    second = await team.api.post("/api/chat", json={"content": "Hello?", "conversation_id": conversation_id})
    release.set()
    async with team.api.stream(
        "GET", f"/api/requests/{request_id}/stream", headers={"Last-Event-ID": position}
    ) as rest:
        *tokens, (_, done, _) = [event async for event in events_of(rest)]

    assert second.status_code == 409
    assert (
        start + "".join(data["text"] for _, data, _ in tokens) == done["text"] == "Billing heard: An invoice"
    )


async def test_a_cancelled_reply_keeps_what_was_said(office):
    team, release = office.team, pause_reply(office.team)
    request_id, conversation_id, start, _ = await until_first_token(team, "An invoice")
    stopped = await team.post(f"/api/requests/{request_id}/cancel")
    release.set()

    assert (stopped["work_status"], stopped["result"]) == ("cancelled", start)
    assert (await team.chat("A flight", conversation_id=conversation_id)).done["status"] == "succeeded"


async def test_a_retried_reply_is_reset(office):
    break_reply(office.team)
    turn = await office.team.chat("An invoice")

    after = turn.events[turn.kinds.index("reset") :]
    assert "".join(data["text"] for kind, data, _ in after if kind == "token") == turn.done["text"]


async def test_a_conversation_is_its_starters_alone(office):
    team, turn = office.team, await office.team.chat("An invoice")
    path = f"/api/conversations/{turn.conversation_id}"
    async with team.deployment.client(await team.member()) as member:
        joined = await member.post(
            "/api/chat", json={"content": "Hi", "conversation_id": turn.conversation_id}
        )
        others = [
            await member.get(f"{path}/messages"),
            await member.get(f"/api/requests/{turn.request_id}/stream"),
        ]

        assert [response.status_code for response in (joined, *others)] == [404] * 3
        assert (await member.get("/api/conversations")).json()["items"] == []
    assert (await team.api.delete(path)).status_code == 204
    assert await team.items("/api/conversations") == []


@pytest.mark.parametrize(
    ("body", "status"),
    [({"content": " "}, 422), ({"content": "x" * 40_000}, 422), ({"content": "Hi", "agent_id": 10**6}, 404)],
)
async def test_a_bad_message_is_refused_before_the_stream(one_team, body, status):
    assert (await one_team.api.post("/api/chat", json=body)).status_code == status
    assert await one_team.items("/api/conversations") == []


@pytest.fixture
async def client(office):
    async with openai.AsyncOpenAI(
        base_url=f"{office.team.deployment.url}/v1", api_key=office.team.key
    ) as client:
        yield client


def user(text):
    return {"role": "user", "content": text}


async def test_the_openai_client_is_routed_pinned_and_followed_up(office, client):
    create = client.chat.completions.create
    routed = await create(model="auto", messages=[user("A flight")], temperature=0.2)
    pinned = await create(
        model="billing", messages=[{"role": "system", "content": "In French."}, user("A flight")]
    )
    assert "In French." in office.team.model.requests[-1]["messages"][0]["content"]
    reply = {"role": "assistant", "content": routed.choices[0].message.content}
    followed = await create(
        model="auto", messages=[user("A flight"), reply, user([{"type": "text", "text": "yes"}])]
    )

    assert [model.id async for model in client.models.list()] == ["auto", "Assistant", "Billing", "Travel"]
    assert (reply["content"], pinned.model, followed.model) == ("Travel heard: A flight", "Billing", "Travel")
    assert (followed.turnout["tier"], routed.usage.total_tokens > 0) == ("conversation", True)


async def test_openai_messages_need_not_end_with_the_users(office, client):
    async def heard(*messages):
        said = [{"role": role, "content": content} for role, content in messages]
        reply = await client.chat.completions.create(model="auto", messages=said)
        assert reply.model == "Travel"
        return [each["content"] for each in office.team.model.requests[-1]["messages"]]

    system, question = await heard(("user", "A flight"), ("system", "In French."), ("assistant", ""))
    assert ("In French." in system, question) == (True, "A flight")
    _, question, begun, go_on = await heard(("user", "A flight"), ("assistant", "There is one at"))
    assert (question, begun, go_on[:5]) == ("A flight", "There is one at", "Go on")
    assert (await heard(("system", "Suggest a flight")))[1:] == ["Suggest a flight"]


@pytest.mark.parametrize("broken", [False, True])
async def test_the_openai_client_can_stream(office, client, broken):
    if broken:
        break_reply(office.team)
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = [
        each
        async for each in await client.chat.completions.create(
            model="auto", messages=[user("A flight")], **options
        )
    ]

    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Travel heard: A flight"
    assert (chunks[-1].choices[0].finish_reason, last.usage.completion_tokens > 0) == ("stop", True)


async def test_the_openai_client_hears_that_a_reply_was_cut_off(office, client):
    office.reply = lambda messages: "x" * 40_000
    asked = {"model": "Travel", "messages": [user("Go on")]}
    whole = await client.chat.completions.create(**asked)
    *_, last = [each async for each in await client.chat.completions.create(**asked, stream=True)]

    assert (whole.choices[0].finish_reason, last.choices[0].finish_reason) == ("length", "length")


async def test_the_openai_client_hears_why_it_failed(office, client):
    with pytest.raises(openai.NotFoundError, match="No agent is named 'gpt-4o'"):
        await client.chat.completions.create(model="gpt-4o", messages=[user("Hi")])
    office.team.model.has_quota = False
    with pytest.raises(openai.InternalServerError, match="quota"):
        await client.chat.completions.create(model="Travel", messages=[user("Hi")])
    assert len(office.team.model.requests) == 1
    with pytest.raises(openai.APIError, match="quota"):
        async for _ in await client.chat.completions.create(
            model="Travel", messages=[user("Hi")], stream=True
        ):
            pass


async def test_a_cached_reason_does_not_quote_somebodys_conversation(office):
    first = await office.team.chat("An invoice that I cannot pay")
    office.route = lambda messages: choice(office.travel, reasoning=messages[-1]["content"])
    await office.team.chat("Book me a flight", conversation_id=first.conversation_id)
    cached = await office.preview("Book me a flight", source="chatbot")

    assert (cached["tier"], "cannot pay" in cached["reasoning"]) == ("cache", False)


async def test_trying_again_after_a_failure_still_has_the_question(office):
    office.team.model.has_quota = False
    first = await office.team.chat("Where is my parcel?", agent_id=office.billing)
    office.team.model.has_quota = True
    await office.team.chat("try again", conversation_id=first.conversation_id)

    assert "Where is my parcel?" in json.dumps(office.team.model.requests[-1]["messages"])


async def test_a_reply_that_is_cut_off_says_so_and_leaves_no_secret_in_the_stream(office):
    secret = "ghp_" + "a1B2" * 9
    office.reply = lambda messages: f"{secret} " + "x" * 40_000
    turn = await office.team.chat("Go on", agent_id=office.billing)

    assert turn.done["text"].endswith("cut off at its length limit.]")
    assert secret not in (await office.team.api.get(f"/api/requests/{turn.request_id}/stream")).text


async def test_clients_that_hang_up_in_mid_query_leave_no_connection_taken(team, caplog):
    await Office.of(team)
    release = pause_reply(team)
    request_id, *_ = await until_first_token(team, "An invoice")

    for pause in range(30):
        async with team.api.stream("GET", f"/api/requests/{request_id}/stream"):
            await asyncio.sleep(pause / 3000)
    release.set()
    await team.request(request_id)

    await eventually(lambda: team.services.db.engine.pool.checkedout() == 0)
    assert [each.getMessage() for each in caplog.records if each.name.startswith("sqlalchemy")] == []


@pytest.mark.parametrize(
    ("content", "fields", "may_act"),
    [
        ("### Task:\nSuggest tags.\n<chat_history>\nUSER: Create an agent\n</chat_history>", {}, False),
        ("Write a short title for the conversation.\nUser: Create an agent", {"model": "Assistant"}, False),
        ("Create an agent", {"model": "Assistant", "tool_choice": "none"}, False),
        ("Create an agent that thinks of a title for the blog", {"model": "Assistant"}, True),
    ],
)
async def test_a_front_ends_errand_is_offered_no_tools(one_team, content, fields, may_act):
    desk = await Desk.of(one_team)
    desk.replies = [call("create_agent", name="Again", description="Made once more")]
    said = [{"role": "user", "content": content}]
    await one_team.post("/v1/chat/completions", **{"model": "auto", "messages": said} | fields)

    assert (bool(desk.offered(0)), bool(await desk.agent_names())) == (may_act, may_act)
    assert len(one_team.model.requests) == len(desk.asked)


async def test_a_redis_that_freezes_leaves_no_gap_and_no_repeat(office):
    team, redis, frozen, thawed = (
        office.team,
        office.team.services.redis,
        threading.Event(),
        threading.Event(),
    )
    office.reply = lambda messages: "one two three four five six seven eight"

    def in_three_parts(request, serve):
        reply = serve()

        def chunks():
            yield from reply.chunks[:2]
            frozen.wait(60)
            yield from reply.chunks[2:5]
            thawed.wait(60)
            yield from reply.chunks[5:]

        return Reply(headers=reply.headers, chunks=chunks())

    team.model.interfere(*COMPLETIONS, in_three_parts, times=1, when=is_reply)
    server = psutil.Process((await redis.attempt(lambda it: it.info()))["process_id"])
    async with openai.AsyncOpenAI(base_url=f"{team.deployment.url}/v1", api_key=team.key) as client:
        said = [{"role": "user", "content": "Count"}]
        stream = await client.chat.completions.create(model="Billing", messages=said, stream=True)
        texts = (text async for chunk in stream if (text := chunk.choices[0].delta.content))
        first = await anext(texts)
        server.suspend()
        try:
            frozen.set()
            assert await redis.attempt(lambda it: it.ping()) is None
        finally:
            server.resume()
        await eventually(lambda: redis.attempt(lambda it: it.ping()))
        thawed.set()

        assert first + "".join([text async for text in texts]) == office.reply(said)


async def test_a_message_that_is_sent_again_with_its_key_is_answered_once(team):
    office = await Office.of(team)

    async def send(key, path="/api/chat", **body):
        return await team.api.post(path, json=body, headers={"Idempotency-Key": key})

    async def turns(key, **body):
        replies = [*await asyncio.gather(*(send(key, **body) for _ in range(4))), await send(key, **body)]
        assert all("Billing heard" in reply.text for reply in replies)
        return {(each.headers["X-Request-Id"], each.headers.get("X-Conversation-Id")) for each in replies}

    message = {"content": "An invoice", "agent_id": office.billing}
    ((_, conversation),) = await turns("a", **message)
    assert len(await turns("b", **message, conversation_id=conversation)) == 1
    said = [{"role": "user", "content": "An invoice"}]
    assert len(await turns("c", path="/v1/chat/completions", model="Billing", messages=said)) == 1

    assert [each["turns"] for each in await team.items("/api/conversations")] == [2]
    assert len(team.model.requests) == 3
    for key, other in {"a": {"content": "A flight"}, "b": {}, "c": {}}.items():
        assert (await send(key, **message | other)).status_code == 409


async def test_deleting_a_conversation_stops_its_reply(team):
    await Office.of(team)
    release = pause_reply(team)
    request_id, conversation_id, start, _ = await until_first_token(team, "An invoice")
    await team.api.delete(f"/api/conversations/{conversation_id}")
    release.set()
    request = await team.request(request_id)

    assert (request["work_status"], request["result"]) == ("cancelled", start)
