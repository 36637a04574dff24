"""Adapters that put outside emulators under Remora's control, over HTTP. Each needs its emulator installed."""
