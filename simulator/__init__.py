"""The bundled RAN, and adapters for outside emulators."""
