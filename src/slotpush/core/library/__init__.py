"""Library files: the user's objects. The simulator and the planner read them through the same code.

entries          what the YAML says         mesh_files   OBJ, STL, PLY, glTF, URDF -> coloured triangles
polygon          plane figures              mesh_checks  whether a file is whole
outlines         what the planner needs     resting      centre of mass, and a stable pose
stored_outlines  meshes, already measured   silhouette   triangles -> outline
mesh             one mesh, measured         surface      triangles -> picture
mesh_colors      materials -> colours

Only `mesh_files`, and `mesh` through it, needs more than the base install.
"""

from slotpush.core.library.outlines import ObjectOutline, read_outlines

__all__ = ["ObjectOutline", "read_outlines"]
