"""pvlib, as it is installed, against a plain loop."""

import numpy as np
import pytest

from tests.compiler.tracing.oracle import assert_agrees

pvlib = pytest.importorskip("pvlib")

ZENITH, AZIMUTH = np.array([10, 45, 70, 88, 100.0]), np.array([170, 120, 250, 80, 300.0])
GHI = np.array([950, 600, 150, 12, 0.0])


def plant(zenith, azimuth, ghi):
    parts = pvlib.irradiance.erbs(ghi, zenith, 172)
    airmass = pvlib.atmosphere.get_relative_airmass(zenith)
    plane = pvlib.irradiance.get_total_irradiance(
        30, 180, zenith, azimuth, parts["dni"], ghi, parts["dhi"], 1367.0, airmass, model="perez"
    )
    heat = pvlib.temperature.sapm_cell(plane["poa_global"], 20, 3, -3.56, -0.075, 3)
    power = pvlib.pvsystem.pvwatts_dc(plane["poa_global"], heat, 250, -0.004)
    return dict(plane), pvlib.inverter.pvwatts(power, 240)


def losses(zenith, azimuth, ghi):
    angle = pvlib.irradiance.aoi(30, 180, zenith, azimuth)
    return pvlib.iam.physical(angle), pvlib.iam.ashrae(angle), pvlib.iam.martin_ruiz(angle)


def diode(zenith, azimuth, ghi):
    parameters = pvlib.pvsystem.calcparams_desoto(ghi + 1, zenith / 2, 0.003, 1.6, 6.0, 1e-10, 300, 0.3)
    return pvlib.singlediode.bishop88(azimuth / 10, *parameters), pvlib.pvsystem.i_from_v(20, *parameters)


def sky(zenith, azimuth, ghi):
    airmass = pvlib.atmosphere.get_absolute_airmass(pvlib.atmosphere.get_relative_airmass(zenith))
    return pvlib.clearsky.ineichen(zenith, airmass, 3.0), pvlib.irradiance.disc(ghi, zenith, 172)


def tracker(zenith, azimuth, ghi):
    return pvlib.tracking.singleaxis(zenith, azimuth, max_angle=60, gcr=0.4)


@pytest.mark.parametrize("function", [plant, losses, diode, sky, tracker])
def test_it_matches_a_plain_loop(function):
    assert_agrees(function, ZENITH, AZIMUTH, GHI, tolerance=1e-9)
