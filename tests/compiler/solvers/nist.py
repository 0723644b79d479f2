"""NIST's reference problems of nonlinear regression: the models, and a reader of the files."""

import re
from typing import NamedTuple

import numpy as np


def _rational(degree):
    def model(x, *b):
        return np.polyval(b[degree::-1], x) / (1 + x * np.polyval(b[:degree:-1], x))

    return model


def _decays(x, *b):
    return sum(b[i] * np.exp(-b[i + 1] * x) for i in (0, 2, 4))


def _peaks(x, *b):
    return b[0] * np.exp(-b[1] * x) + sum(
        b[i] * np.exp(-((x - b[i + 1]) ** 2) / b[i + 2] ** 2) for i in (2, 5)
    )


def _cycles(x, *b):
    waves = (12, b[1], b[2]), b[3:6], b[6:9]
    return b[0] + sum(c * np.cos(2 * np.pi * x / t) + s * np.sin(2 * np.pi * x / t) for t, c, s in waves)


MODELS = {
    "Bennett5": lambda x, a, b, c: a * (b + x) ** (-1 / c),
    **dict.fromkeys(["BoxBOD", "Misra1a"], lambda x, a, b: a * (1 - np.exp(-b * x))),
    **dict.fromkeys(["Chwirut1", "Chwirut2"], lambda x, a, b, c: np.exp(-a * x) / (b + c * x)),
    "DanWood": lambda x, a, b: a * x**b,
    "ENSO": _cycles,
    "Eckerle4": lambda x, a, b, c: a / b * np.exp(-0.5 * ((x - c) / b) ** 2),
    **dict.fromkeys(["Gauss1", "Gauss2", "Gauss3"], _peaks),
    **dict.fromkeys(["Hahn1", "Thurber"], _rational(3)),
    "Kirby2": _rational(2),
    **dict.fromkeys(["Lanczos1", "Lanczos2", "Lanczos3"], _decays),
    "MGH09": lambda x, a, b, c, d: a * (x**2 + x * b) / (x**2 + x * c + d),
    "MGH10": lambda x, a, b, c: a * np.exp(b / (x + c)),
    "MGH17": lambda x, a, b, c, d, e: a + b * np.exp(-x * d) + c * np.exp(-x * e),
    "Misra1b": lambda x, a, b: a * (1 - (1 + b * x / 2) ** -2),
    "Misra1c": lambda x, a, b: a * (1 - (1 + 2 * b * x) ** -0.5),
    "Misra1d": lambda x, a, b: a * b * x / (1 + b * x),
    "Nelson": lambda x, a, b, c: a - b * x[0] * np.exp(-c * x[1]),
    "Rat42": lambda x, a, b, c: a / (1 + np.exp(b - c * x)),
    "Rat43": lambda x, a, b, c, d: a / (1 + np.exp(b - c * x)) ** (1 / d),
    "Roszman1": lambda x, a, b, c, d: a - b * x - np.arctan(c / (x - d)) / np.pi,
}


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    starts: np.ndarray
    certified: np.ndarray
    deviations: np.ndarray


def read(folder, name):
    text = (folder / f"{name}.dat").read_text()
    table = np.loadtxt(re.findall(r"^ *b\d+ *=(.*)", text, re.MULTILINE)).T
    y, *x = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:]).T
    return Problem(np.squeeze(x), np.log(y) if name == "Nelson" else y, table[:2], table[2], table[3])
