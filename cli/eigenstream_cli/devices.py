"""Simulated devices. Their readings are a function of time alone, so any stretch can be made again."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenstream.batch import Floats

Physics = Callable[[Floats, Floats, Floats], dict[str, tuple[Floats, float]]]
"""From two outside influences and the fault's severity, each 0 to 1, to true values and sensors' noise."""


@dataclass(frozen=True)
class Device:
    stream: str
    physics: Physics

    def readings(self, seconds: Floats, severity: Floats) -> dict[str, Floats]:
        seed = zlib.crc32(self.stream.encode())
        sensors = self.physics(_wander(seconds, [seed, 0]), _wander(seconds, [seed, 1]), severity)
        noise = np.array([np.random.default_rng([seed, int(at)]).normal(size=len(sensors)) for at in seconds])
        return {
            name: np.round(value + spread * own_noise, 3)
            for (name, (value, spread)), own_noise in zip(sensors.items(), noise.T, strict=True)
        }


def _wander(seconds: Floats, seed: list[int]) -> Floats:
    """Smooth, and never quite repeating, but quick enough to cover its range within a few minutes."""
    random = np.random.default_rng(seed)
    periods = np.array([41, 97, 233]) * random.uniform(0.85, 1.15, 3)
    waves = np.sin(2 * np.pi * (seconds[:, np.newaxis] / periods + random.uniform(size=3)))
    return np.asarray(0.5 + waves @ [0.08, 0.27, 0.15])


def _pump(demand: Floats, weather: Floats, worn_bearing: Floats) -> dict[str, tuple[Floats, float]]:
    """By the affinity laws, flow goes with speed, pressure with its square and power with its cube."""
    speed, water = 0.6 + 0.4 * demand, 14 + 3 * weather
    power = 1.2 + 17 * speed**3
    return {
        "speed_rpm": (2950 * speed, 5),
        "flow_m3_h": (120 * speed, 0.7),
        "pressure_bar": (0.8 + 4.2 * speed**2, 0.03),
        "power_kw": (power, 0.12),
        "water_temp_c": (water, 0.05),
        "bearing_temp_c": (water + 18 + 1.1 * power + 14 * worn_bearing, 0.25),
        "vibration_mm_s": (0.9 + 2.2 * speed**2 + 3.5 * worn_bearing, 0.04),
    }


def _chiller(load: Floats, weather: Floats, fouling: Floats) -> dict[str, tuple[Floats, float]]:
    """A fouled condenser runs hotter and at a higher pressure, and the compressor has to work harder."""
    cooling, outside = 150 + 250 * load, 24 + 6 * weather
    condensing = outside + 5 + cooling / 40 + 9 * fouling
    return {
        "cooling_kw": (cooling, 2),
        "outside_temp_c": (outside, 0.08),
        "supply_temp_c": (6.5 + cooling / 800, 0.04),
        "return_temp_c": (6.5 + cooling / 70, 0.05),
        "condenser_temp_c": (condensing, 0.12),
        "condenser_pressure_bar": (3.4 * np.exp(condensing / 37), 0.04),
        "compressor_kw": (8 + cooling * (condensing - 2) / 190, 0.7),
    }


def _web_server(traffic: Floats, page_size: Floats, slow_disk: Floats) -> dict[str, tuple[Floats, float]]:
    """Latency climbs ever more steeply as the processor fills up."""
    requests = 300 + 900 * traffic
    busy = 0.05 + requests / 1700
    latency = 12 / (1 - busy) + 40 * slow_disk
    return {
        "requests_per_s": (requests, 9),
        "cpu_percent": (100 * busy, 0.9),
        "memory_gb": (5.2 + requests / 600, 0.03),
        "latency_ms": (latency, 0.7),
        "disk_wait_ms": (1.5 + 3 * busy + 6 * slow_disk, 0.08),
        "network_mbit_s": (requests * (0.2 + 0.08 * page_size), 3),
    }


DEVICES = (Device("pump-1", _pump), Device("chiller-1", _chiller), Device("web-1", _web_server))
