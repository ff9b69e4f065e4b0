from collections import Counter


def hours_by_team(schedule):
    minutes = Counter()
    for booking in schedule.bookings:
        minutes[booking.team] += booking.slot.minutes()
    return {team: total / 60 for team, total in minutes.most_common()}


def busiest_room(schedule):
    counts = Counter(booking.room for booking in schedule.bookings)
    return max(counts, key=counts.get, default=None)
