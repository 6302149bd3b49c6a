"""The `everyday` split's objects. Training draws none of these profiles, and none of their photographs."""

from functools import cache

import numpy as np

from slotpush.sim.objects.part import Part
from slotpush.sim.objects.prints import TEST_PHOTOS, draw_print
from slotpush.sim.objects.solids import Loft, oval, rectangle

_TIN = ((0.96, 0), (1, 0.03), (0.97, 0.07), (0.97, 0.93), (1, 0.97), (0.96, 1))
_JAR = ((0.92, 0), (1, 0.1), (1, 0.72), (0.8, 0.82), (0.86, 0.84), (0.86, 1))
_TUB = ((0.86, 0), (0.95, 0.85), (1, 0.86), (1, 1))
_FLASK = ((0.95, 0), (1, 0.08), (1, 0.45), (0.75, 0.65), (0.4, 0.78), (0.45, 0.8), (0.45, 1))
_CUP = ((0.88, 0), (1, 0.15), (1, 1), (0.9, 1), (0.85, 0.15))
_DISH = ((0.75, 0), (0.95, 0.5), (1, 1), (0.9, 0.95), (0.65, 0.2))
_DOME = ((0.9, 0), (1, 0.2), (0.95, 0.5), (0.75, 0.8), (0.4, 0.97), (0.1, 1))
_PEBBLE = ((0.65, 0), (0.92, 0.2), (1, 0.45), (0.9, 0.75), (0.6, 0.95), (0.2, 1))
_GABLE = ((1, 0), (1, 0.75), (0.08, 0.95), (0.08, 1))


@cache
def everyday_parts() -> tuple[Part, ...]:
    """Twenty-four things, 3 to 20 cm across and 1 to 12 cm tall."""
    printed = {
        "tea_box": Loft(rectangle(0.11, 0.065), 0.07),
        "pasta_box": Loft(rectangle(0.1, 0.05), 0.11),
        "match_box": Loft(rectangle(0.053, 0.036), 0.015),
        "card_deck": Loft(rectangle(0.09, 0.064), 0.02),
        "toothpaste_box": Loft(rectangle(0.19, 0.042), 0.036),
        "stock_cubes": Loft(rectangle(0.05, 0.05), 0.045),
        "chocolate_bar": Loft(rectangle(0.13, 0.06), 0.01),
        "juice_carton": Loft(rectangle(0.07, 0.056), 0.1, _GABLE, ridge=True),
        "soup_tin": Loft(oval(0.074, 0.074), 0.1, _TIN),
        "tuna_tin": Loft(oval(0.085, 0.085), 0.035, _TIN),
        "sardine_tin": Loft(oval(0.105, 0.06, 5), 0.025, _TIN),
        "jam_jar": Loft(oval(0.066, 0.066), 0.085, _JAR),
        "butter_tub": Loft(oval(0.12, 0.085, 4), 0.05, _TUB),
        "cream_tub": Loft(oval(0.09, 0.09), 0.06, _TUB),
        "pill_bottle": Loft(oval(0.048, 0.048), 0.075, _JAR),
        "sauce_bottle": Loft(oval(0.08, 0.055, 3), 0.12, _FLASK),
        "mug": Loft(oval(0.08, 0.08), 0.08, _CUP),
    }
    bare = {
        "dish": Loft(oval(0.11, 0.11), 0.035, _DISH),
        "mouse": Loft(oval(0.105, 0.06, 2.4), 0.036, _DOME, slope=0.2),
        "soap": Loft(oval(0.085, 0.054, 3.2), 0.026, _PEBBLE),
        "bun": Loft(oval(0.075, 0.075), 0.05, _PEBBLE),
        "door_wedge": Loft(rectangle(0.11, 0.04), 0.034, slope=0.75),
        "bottle_cap": Loft(oval(0.032, 0.032), 0.014, _TIN),
        "croissant": Loft(oval(0.13, 0.042, 2.5), 0.03, _DOME, bend=1.6, ridge=True),
    }
    rng = np.random.default_rng(2024)
    return tuple(
        loft.part(name, draw_print(rng, TEST_PHOTOS, busy=1.3 * (name in printed)))
        for name, loft in (printed | bare).items()
    )
