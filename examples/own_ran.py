"""A toy RAN under Remora's control. Start `remora serve`, then run: python own_ran.py [URL]"""

import math
import random
import sys

from remora.client import Client

SITES = {"macro": (0, 0, 43), "pico-1": (120, 0, 30), "pico-2": (150, 40, 30)}  # x_m, y_m, max_power_dbm
cells = [{"id": c, "max_power_dbm": dbm, "can_mute": c != "macro"} for c, (_, _, dbm) in SITES.items()]
network = {"task": "muting", "network": "toy", "radio": {"bandwidth_hz": 20e6}, "cells": cells}

with Client(*sys.argv[1:]) as client:
    for step in range(20):
        spots = {f"ue-{i}": (random.uniform(-200, 200), random.uniform(-200, 200)) for i in range(20)}
        loss_db = {u: {c: 30 + 37 * math.log10(10 + math.dist(spots[u], SITES[c][:2])) for c in SITES} for u in spots}
        answer = client.decide(network | {"ues": [{"id": u, "path_loss_db": loss_db[u]} for u in spots]})

        measured = []  # Your RAN goes here: apply the answer, run for a while, and measure.
        for link in answer.assignments:
            rx_mw = {c: 10 ** ((SITES[c][2] - loss_db[link.ue][c]) / 10) for c in SITES.keys() - answer.muted_cells}
            sinr = rx_mw.pop(link.cell) / (sum(rx_mw.values()) + 4e-10)
            sharing = sum(other.cell == link.cell for other in answer.assignments)
            measured.append({"id": link.ue, "throughput_bps": 20e6 * math.log2(1 + sinr) / sharing})

        reward = client.feedback({"decision_id": answer.decision_id, "ues": measured}).reward
        print(f"step {step}: muted {answer.muted_cells}, edge throughput {reward:,.0f} bit/s")
