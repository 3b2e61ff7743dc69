# Makes $checkout/.venv, for scripts/install and .ci/setup.
venv=$checkout/.venv
# A distribution's rclpy is built for the system's Python, which conda or pyenv may hide.
python=${PYTHON:-${ROS_DISTRO:+/usr/bin/}python3}

fail() {
  echo "$*" >&2
  exit 1
}

# It sees none of the system's Python packages, since those that were built for NumPy 1 fail beside
# NumPy 2. A sourced ROS comes in through PYTHONPATH.
make_venv() {
  [ "$(cat "$venv/ros" 2>/dev/null || echo "$1")" = "$1" ] ||
    fail "$venv was made for ROS from '$(cat "$venv/ros")', which cannot be mixed with '$1'. Delete it, or use the shell that made it."
  [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
  echo "$1" >"$venv/ros"
  "$venv/bin/pip" install --quiet --upgrade pip
}

install_package() {
  echo "Installing Python packages (several GB with PyTorch)..." >&2
  # Without PYTHONPATH, so that pip counts nothing of a sourced workspace as installed.
  # The conflicts that it would report are with the dependencies that requirements-da3.txt omits.
  local pip=(env -u PYTHONPATH PYTHONWARNINGS=ignore "$venv/bin/pip" install --quiet --no-warn-conflicts)
  "${pip[@]}" "${@:2}" --editable "${checkout}[$1]"
  "${pip[@]}" --no-deps --ignore-requires-python --requirement "$checkout/requirements-da3.txt"
}
