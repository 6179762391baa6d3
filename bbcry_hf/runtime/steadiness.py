"""Tells a fan or a noise machine that only goes on from anything new, in a sixth of the time that a model takes."""

import numpy as np

from ..audio import WINDOW_SAMPLES, Samples

FRAME_SAMPLES, QUARTERS = 500, 4
TAPER = np.hanning(FRAME_SAMPLES).astype(np.float32)  # or a rumble would leak over a faint cry
BINS, BINS_PER_BAND = slice(8, 116), 3  # 250 to 3,700 Hz, in bands of 96 Hz: a cry's harmonics each stand out in one
# Plain noise stays within this for nine seconds in ten. A cry that a model can hear in it does not.
MAX_CHANGE = 10 ** (4.5 / 10)


class SteadySound:
    """Remembers one second, and compares the later ones with it."""

    def __init__(self) -> None:
        self._limits: tuple[np.ndarray, np.ndarray] | None = None

    def goes_on(self, heard: Samples) -> bool:
        """Whether each quarter of this window has the remembered level in every band. If not, it is remembered."""
        power = band_power(heard[-WINDOW_SAMPLES:])
        if self._limits and ((self._limits[0] <= power) & (power <= self._limits[1])).all():
            return True
        level = power.sum(0) / QUARTERS
        self._limits = level / MAX_CHANGE, level * MAX_CHANGE
        return False

    def forget(self) -> None:
        self._limits = None


def band_power(window: Samples) -> Samples:
    """(quarters, bands)."""
    spectrum = np.fft.rfft(window.reshape(-1, FRAME_SAMPLES) * TAPER)[:, BINS]
    power = (spectrum.real**2 + spectrum.imag**2).reshape(QUARTERS, -1, spectrum.shape[1]).sum(1)
    return power.reshape(QUARTERS, -1, BINS_PER_BAND).sum(2)
