# These objects lie wholly in a region of the table.

Which[] objects  # if empty, every object on the table
float64[] x      # the corners of the region, in order, in metres
float64[] y
