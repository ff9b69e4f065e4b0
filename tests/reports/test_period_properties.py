from datetime import date, timedelta
from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from tests.properties import quick
from turnout.reports.periods import Period

DAY = timedelta(days=1)
NAMES = get_args(Period.model_fields["period"].annotation)


@quick
@given(st.dates(date(2001, 1, 1), date(2999, 12, 31)))
def test_periods_are_whole_and_meet_without_a_gap(today):
    days = {name: Period(period=name).days(today) for name in NAMES}

    assert all(each.since <= each.until <= today for each in days.values())
    for last, this in [("yesterday", "today"), ("last_week", "this_week"), ("last_month", "this_month")]:
        assert (days[last].until + DAY, days[this].until) == (days[this].since, today)
    for name, length in [("today", 1), ("last_week", 7), ("last_7_days", 7), ("last_30_days", 30)]:
        assert days[name].until - days[name].since == (length - 1) * DAY
    assert days["this_week"].since == date.fromisocalendar(*today.isocalendar()[:2], 1)
    assert days["last_month"].since == days["last_month"].until.replace(day=1)
