import asyncio

import pytest

from activities.shares import CEILING, MAX_WAITING, NoSlot, Slots


class Crowd:
    """Work that holds its slot until it is cancelled."""

    def __init__(self, number):
        self.slots, self.running, self.tasks = Slots(number), [], []

    async def add(self, tenant, count=1, timeout=600):
        async def work():
            async with self.slots.take(tenant, timeout):
                self.running.append(tenant)
                try:
                    await asyncio.Event().wait()
                finally:
                    self.running.remove(tenant)

        added = [asyncio.create_task(work()) for _ in range(count)]
        self.tasks += added
        await settle()
        return added

    async def end(self, tasks):
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await settle()


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


@pytest.fixture
async def crowd():
    crowd = Crowd(8)
    yield crowd
    await crowd.end(crowd.tasks)


async def test_one_tenant_may_take_every_slot_and_another_still_gets_its_reserve(crowd):
    loud = await crowd.add("loud", 20)
    await crowd.add("quiet", 5)
    assert (crowd.running.count("loud"), crowd.running.count("quiet")) == (8, 2)

    await crowd.end(loud[:4])
    assert (crowd.running.count("loud"), crowd.running.count("quiet")) == (4, 4)


async def test_reserves_stop_at_the_ceiling(crowd):
    for tenant in range(30):
        await crowd.add(tenant, 2)
    assert len(crowd.running) == 8 * CEILING


async def test_work_is_handed_back_when_the_room_is_full_or_its_patience_ends(crowd):
    await crowd.add("loud", 8)
    (impatient,) = await crowd.add("loud", timeout=0.01)
    with pytest.raises(NoSlot):
        await impatient
    *waiting, last = await crowd.add("loud", MAX_WAITING + 1)
    with pytest.raises(NoSlot):
        await last
    assert not any(each.done() for each in waiting)


async def test_work_that_leaves_the_line_frees_nothing_and_keeps_nothing(crowd):
    running, waiting = await crowd.add("loud", 8), await crowd.add("loud", 3)
    await crowd.end(waiting[:2])
    assert len(crowd.running) == 8
    await crowd.end(running + waiting[2:])
    await crowd.add("next", 9)
    assert crowd.running == ["next"] * 8
