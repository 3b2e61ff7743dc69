"""Everything that needs ROS 2. Callbacks here only translate; the logic lives below."""
