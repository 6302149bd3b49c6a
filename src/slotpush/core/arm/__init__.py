"""An arm as its URDF describes it, for the simulator and for robots alike. It needs the [arm] extra."""
