"""Locate the table in the camera, and in the robot."""
