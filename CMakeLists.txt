cmake_minimum_required(VERSION 3.16)
project(onecanvas_ros)

foreach(package ament_cmake rosidl_default_generators builtin_interfaces geometry_msgs sensor_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Query.msg msg/Answer.msg action/Ask.action
  msg/LocatedObject.msg msg/LocateResult.msg srv/Locate.srv action/Locate.action
  msg/Change.msg srv/Changes.srv srv/Look.srv srv/MeasureViews.srv
  srv/SpatialQuery.srv srv/SaveMemory.srv srv/LoadMemory.srv
  DEPENDENCIES builtin_interfaces geometry_msgs sensor_msgs std_msgs)

# configure_file keeps the template's permissions, which a symlink install cannot add.
set(executable ${CMAKE_CURRENT_BINARY_DIR}/onecanvas)
configure_file(scripts/onecanvas.in ${executable} @ONLY)
install(PROGRAMS ${executable} DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

option(BESIDE_PIP "The prefix is a virtual environment, where pip has installed the package" OFF)
if(NOT BESIDE_PIP)
  install(PROGRAMS ${executable} DESTINATION bin)
  # Plain files, because ament_python_install_package collides with the targets that rosidl makes
  # for a package of the same name.
  ament_get_python_install_dir(python_dir)
  install(DIRECTORY onecanvas_ros/ DESTINATION ${python_dir}/${PROJECT_NAME} PATTERN *.pyc EXCLUDE)
endif()

if(BUILD_TESTING)
  # Checks the installation, with ROS's own Python. 'make test' runs the other tests.
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(launch test/ros/test_launch.py
    ENV PYTEST_ADDOPTS=--noconftest PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} TIMEOUT 300)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
