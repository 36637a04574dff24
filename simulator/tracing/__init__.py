"""Ray tracing of a site into a path table. Only `tracer` needs the `trace` extra."""
