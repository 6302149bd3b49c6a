"""Any arm with a URDF. Shapes: J joints, T steps of a path. `angles` also stands for a slide's metres."""
