"""The places of a UE's features. Each is a positive ratio without a unit, and the network takes its logarithm."""

ESTIMATE = 0  # bit/s/Hz
SHARE = 1  # Of the slots.
SINR = 2  # With beamforming, as estimated.
SNR = 3
PLAIN_SINR = 4  # Without beamforming.
INTERFERENCE = 5  # Over the noise, as the beams shape it.
IDLE = 6  # What cells that are on without UEs would add to it, if they transmit.
LOAD = 7
STREAMS = 8  # UEs served in one slot.
ANTENNAS = 9
LAYERS = 10
TRUST = 11  # In the UE's direction.
SKETCHED = 12  # The sketch reads the places before this one.
OVERLAPS = 12  # Three places: with the other UEs of its cell.
ROWS = 15
NEARNESS = 16  # 1 where the distance is unknown.
EXCESS_LOSS = 17  # Over free space: it tells line of sight from scattering.
TILT = 18
FACING = 19
DOUBT = 20
RIVALS = 21  # The two strongest interfering cells.
PER_RIVAL = 6  # Its share of the interference, its beams' gain towards the UE, its antennas, its streams, two overlaps.
COUNT = RIVALS + 2 * PER_RIVAL
