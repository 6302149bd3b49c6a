"""Simulators. Importing this package registers their Gymnasium environments."""

import gymnasium

gymnasium.register("slotpush/Tabletop-v0", "slotpush.sim.env:TabletopEnv")
gymnasium.register("slotpush/Shapes-v0", "slotpush.sim.grid.env:ShapesEnv")
gymnasium.register("slotpush/RushHour-v0", "slotpush.sim.grid.env:RushHourEnv")
