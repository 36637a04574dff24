"""Cell muting on ns-3's LTE stack. A small C++ program simulates, and obeys commands from Python."""

from remora.simulator.adapters.ns3.live import run, run_scenario

__all__ = ["run", "run_scenario"]
