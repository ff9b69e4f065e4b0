from tests.deployment import eventually
from tests.issuer import Issuer
from tests.triage.checks import configure


async def test_an_admin_lets_a_key_or_a_person_approve_plans_and_nothing_more(one_team):
    team = one_team
    await configure(team, require_approval=True)
    _, run_id = await team.report()
    await eventually(lambda: team.items("/api/runs", status="waiting"))
    run, key = f"/api/runs/{run_id}", await team.post("/api/keys", name="Lead")

    with Issuer() as issuer:
        trust = {"issuer": issuer.url, "organization": issuer.organization}
        await team.services.workspaces.change_sign_in(team.caller, trust)
        async with (
            team.deployment.client(key["key"]) as lead,
            team.deployment.client(issuer.token(o={"id": issuer.organization, "rol": "member"})) as pat,
        ):
            await pat.get("/api/agents")
            (person,) = await team.items("/api/people")
            for api, path in [(lead, f"/api/keys/{key['id']}"), (pat, f"/api/people/{person['id']}")]:
                # 409 says that the caller got as far as naming the wrong plan.
                for may_approve, status in [(False, 403), (True, 409)]:
                    await team.api.patch(path, json={"may_approve": may_approve})
                    assert (
                        await api.post(f"{run}/approve", json={"plan_hash": "another"})
                    ).status_code == status
                    assert ("/approve" in (await api.get(f"/runs/{run_id}")).text) == may_approve
                assert (await api.post(f"{run}/cancel")).status_code == 403
                assert (await api.patch(path, json={"may_approve": True})).status_code == 403
            assert (await team.api.patch(path, json={"role": "admin"})).status_code == 409

            assert (await pat.post(f"{run}/reject")).status_code == 200
    assert (await team.ended(run_id))["ending"]["kind"] == "rejected"
    change = (await team.items("/api/changes", kind="person"))[0]
    assert change["fields"] == {"may_approve": {"before": False, "after": True}}
