from tests.office import Office


async def test_a_message_that_names_no_ticket_is_not_lost_to_the_triage(team):
    office, (triage,) = await Office.of(team), await team.items("/api/workflows")
    queued = (await office.send("Something is broken"))["request_id"]
    refusal = await team.api.post(f"/api/requests/{queued}/replay", json={"workflow_id": triage["id"]})

    assert (refusal.status_code, "needs one ticket" in refusal.text) == (422, True)
    assert [each["id"] for each in await team.items("/api/requests", status="unrouted")] == [queued]

    failed = (await office.send("Something else is broken", workflow_id=triage["id"]))["request_id"]
    assert (await team.request(failed))["work_status"] == "failed"
    await team.post(f"/api/requests/{failed}/replay", agent_id=office.billing)
    assert (await team.request(failed))["result"] == "Billing heard: Something else is broken"
