"""The most that one request may hold. All are ours."""

MAX_CELLS = 128
MAX_UES = 2_000
MAX_SUBCHANNELS = 4_096
MAX_ID_LENGTH = 128
MAX_BODY_BYTES = 16 * 2**20
