cmake_minimum_required(VERSION 3.16)
project(slotpush_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Graspable.msg
  msg/Inside.msg
  msg/SeenObject.msg
  msg/SeenObjects.msg
  msg/Target.msg
  msg/Which.msg
  action/Arrange.action
  action/Hover.action
  action/Push.action
  action/Rearrange.action
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
