<?xml version="1.0"?>
<!-- A small arm for the tests. Its mesh does not exist, and `pendant` is a half-turned frame beside its base. -->
<robot name="five_joints">
  <link name="base"><visual><geometry><mesh filename="package://nowhere/base.stl"/></geometry></visual></link>
  <link name="pendant"/>
  <link name="turret"/>
  <link name="upper"/>
  <link name="fore"/>
  <link name="wrist"/>
  <link name="hand"/>
  <link name="finger"/>
  <joint name="to_pendant" type="fixed">
    <parent link="base"/><child link="pendant"/><origin xyz="0 0 0.02" rpy="0 0 3.14159265"/>
  </joint>
  <joint name="grip" type="prismatic">
    <parent link="hand"/><child link="finger"/><axis xyz="1 0 0"/><limit lower="0" upper="0.02" effort="5" velocity="1"/>
  </joint>
  <joint name="pan" type="revolute">
    <parent link="base"/><child link="turret"/><origin xyz="0 0 0.05"/><axis xyz="0 0 1"/>
    <limit lower="-2" upper="2" effort="5" velocity="0.8"/>
  </joint>
  <joint name="lift" type="revolute">
    <parent link="turret"/><child link="upper"/><origin xyz="0 0 0.06"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="1.7" effort="5" velocity="3"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper"/><child link="fore"/><origin xyz="0 0 0.18"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="2.7" effort="5" velocity="3"/>
  </joint>
  <joint name="flex" type="revolute">
    <parent link="fore"/><child link="wrist"/><origin xyz="0 0 0.18"/><axis xyz="0 1 0"/>
    <limit lower="-1.8" upper="1.8" effort="5" velocity="0"/>
  </joint>
  <joint name="roll" type="continuous">
    <parent link="wrist"/><child link="hand"/><origin xyz="0 0 0.04"/><axis xyz="0 0 1"/>
  </joint>
</robot>
