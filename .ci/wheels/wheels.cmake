# The ROS wheels carry include paths from the machine that built them, which CMake rejects.
function(drop_wheel_paths)
  get_directory_property(targets IMPORTED_TARGETS)
  list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
  set_property(TARGET ${targets} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endfunction()
cmake_language(DEFER CALL drop_wheel_paths)
