"""`make load`: the door under load, the drain rate, chat beside triages, and memory."""
