"""What stands on the table: outlines, solids, textures and the bodies of a library."""
