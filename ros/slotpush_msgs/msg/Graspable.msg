# An open parallel gripper can come down round this object, and touch nothing. Lengths are in metres.

Which object
float64 opening  # the gap between the jaws
float64 finger_width
float64 finger_thickness
