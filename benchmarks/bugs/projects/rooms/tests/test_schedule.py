import unittest
from datetime import datetime

from rooms.reports import busiest_room, hours_by_team
from rooms.schedule import RoomTaken, Schedule
from rooms.slots import Slot


def slot(start, end):
    return Slot(*(datetime.fromisoformat(f"2025-03-03T{hour:02}:00") for hour in (start, end)))


class ScheduleTest(unittest.TestCase):
    def test_a_room_cannot_be_booked_twice(self):
        schedule = Schedule()
        schedule.book("Oak", slot(9, 11), "Sales")
        with self.assertRaises(RoomTaken):
            schedule.book("Oak", slot(10, 12), "Legal")

    def test_cancelling_frees_the_room(self):
        schedule = Schedule()
        schedule.cancel(schedule.book("Oak", slot(9, 11), "Sales"))
        self.assertEqual(schedule.in_room("Oak"), [])

    def test_reports(self):
        schedule = Schedule()
        schedule.book_weekly("Oak", slot(9, 11), "Sales", weeks=3)
        schedule.book("Elm", slot(9, 10), "Legal")
        self.assertEqual(hours_by_team(schedule), {"Sales": 6, "Legal": 1})
        self.assertEqual(busiest_room(schedule), "Oak")
