"""Positions in metres, or in degrees that become metres east and north of an origin."""

import math
from collections.abc import Mapping

from remora.errors import RemoraError
from remora.jobs.files.tables import Columns, Row
from remora.jobs.files.values import Skip, number

EQUATOR_RADIUS_M = 6_378_137.0  # WGS 84, as is the next.
ECCENTRICITY_SQUARED = 6.69437999014e-3
FARTHEST_M = 500e3  # Ours: the plane is then a part in a thousand short.
MAX_COORDINATE_M = 1e8  # As in a request.

Pair = tuple[float, float]


def position_fields(columns: Columns, mapping: Mapping[str, str]) -> tuple[str, str] | None:
    """Metres where a file has both kinds, unless the mapping names the degrees."""
    pairs = [("x_m", "y_m"), ("latitude", "longitude")]
    if mapping.get("latitude") or mapping.get("longitude"):
        pairs.reverse()
    return next((pair for pair in pairs if pair[0] in columns and pair[1] in columns), None)


def read_origin(text: str) -> Pair:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        latitude = longitude = math.nan
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise RemoraError(f"--origin {text!r}: give latitude,longitude in degrees, such as 51.89,-8.47")
    return latitude, longitude


def _earth_centred_m(latitude: float, longitude: float) -> tuple[float, float, float]:
    sine, longitude_rad = math.sin(math.radians(latitude)), math.radians(longitude)
    normal_m = EQUATOR_RADIUS_M / math.sqrt(1 - ECCENTRICITY_SQUARED * sine**2)
    from_axis_m = normal_m * math.cos(math.radians(latitude))
    height_m = normal_m * (1 - ECCENTRICITY_SQUARED) * sine
    return from_axis_m * math.cos(longitude_rad), from_axis_m * math.sin(longitude_rad), height_m


def east_north_m(position: Pair, origin: Pair) -> Pair:
    """On the plane that touches the ellipsoid at the origin."""
    x, y, z = _earth_centred_m(position[0], position[1] - origin[1])
    origin_x, _, origin_z = _earth_centred_m(origin[0], 0)
    if math.hypot(x - origin_x, y, z - origin_z) > FARTHEST_M:
        raise Skip("over 500 km from the origin; latitude and longitude may be swapped", position, suspect=True)
    latitude_rad = math.radians(origin[0])
    return y, (z - origin_z) * math.cos(latitude_rad) - (x - origin_x) * math.sin(latitude_rad)


class Frame:
    """With no origin given, it is the first position in degrees, rounded to a hundredth."""

    def __init__(self, origin: Pair | None = None) -> None:
        self.origin = origin
        self._given = origin is not None
        self._units: set[str] = set()

    def position_m(self, row: Row, fields: tuple[str, str] | None) -> Pair | None:
        if fields is None:
            return None
        columns, mark = row.layout.columns, row.layout.decimal
        first, second = (
            number(row.values[columns[fields[0]][""]], mark),
            number(row.values[columns[fields[1]][""]], mark),
        )
        if first is None or second is None:
            return None
        self._units.add(fields[0])
        if len(self._units) > 1 and not self._given:
            raise RemoraError("some positions are in metres and some in degrees: give --origin, the place of x = y = 0")
        if fields[0] == "x_m":
            if max(abs(first), abs(second)) > MAX_COORDINATE_M:
                raise Skip("a position out of range", (first, second), suspect=True)
            return first, second
        if first == second == 0:  # A receiver with no fix.
            return None
        if abs(first) > 90 or abs(second) > 180:
            raise Skip("a position out of range; latitude and longitude may be swapped", (first, second), suspect=True)
        self.origin = self.origin or (round(first, 2), round(second, 2))
        return east_north_m((first, second), self.origin)
