<?xml version="1.0"?>
<package format="3">
  <name>controller_manager_msgs</name>
  <version>0.0.0</version>
  <description>For the tests only: the fields of this service that slotpush uses.</description>
  <maintainer email="slotpush@example.org">The slotpush project</maintainer>
  <license>MIT</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
