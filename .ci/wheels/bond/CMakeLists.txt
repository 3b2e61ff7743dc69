cmake_minimum_required(VERSION 3.16)
project(bond)

foreach(package ament_cmake rosidl_default_generators std_msgs)
  find_package(${package} REQUIRED)
endforeach()
rosidl_generate_interfaces(${PROJECT_NAME} msg/Status.msg DEPENDENCIES std_msgs)
ament_package()
