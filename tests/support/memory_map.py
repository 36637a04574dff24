"""The map alone, told of a macro and a pico."""

from remora.reading import read_report
from remora.rem_store.database import Database
from remora.rem_store.radio_map import RadioMap
from support.records import request


class Memory:
    """A map with no database behind it, and a clock to set."""

    def __init__(self):
        self.now_s = 0.0
        self.map = RadioMap(Database("sqlite:///never-opened.db"), lambda: self.now_s)

    def __call__(self, *ues, network="n", **options):
        return self.map.visit(network, read_report(request(list(ues), **options))).complete()


def wakes(tell, ues_at, steps):
    """The steps at which the pico is woken, in a RAN that mutes it whenever it may. `ues_at` gives all true links."""
    woken, muted = [], True
    for step in range(steps):
        ues = ues_at(step)
        for each in ues if muted else ():
            each["path_loss_db"].pop("pico", None)
        muted = not tell(*ues, muted=muted).wake[1]
        woken += [] if muted else [step]
    return woken
