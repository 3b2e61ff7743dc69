name: ROS 2

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build-and-test:
    strategy:
      fail-fast: false
      matrix:
        distro: [jazzy, humble]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container: ros:${{ matrix.distro }}-ros-base
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install system packages
        run: |
          apt-get update
          apt-get install -y python3-venv python3-dev iproute2
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths . --ignore-src -y
      - name: Test
        env:
          # The CUDA build does not fit on a hosted runner's disk.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          make test
      - name: Build with colcon, launch, and call the service
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          colcon --log-base /tmp/log build --build-base /tmp/build --install-base /tmp/install
          source .venv/bin/activate
          source /tmp/install/setup.bash
          .ci/loopback timeout 180 bash -c '
            ros2 launch onecanvas_ros bringup.launch.py model:="$PWD/test/golden/OneCanvas-Qwen3-VL-tiny" &
            trap "kill $!" EXIT
            until ros2 service call /onecanvas/query onecanvas_ros/srv/SpatialQuery \
              "{query: {question: What is on my left}}" | grep error_code=5; do sleep 2; done'
