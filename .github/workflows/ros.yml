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
    env:
      # The CUDA build does not fit on a hosted runner's disk.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install as on a robot
        run: |
          apt-get update
          apt-get install -y python3-dev iproute2
          rosdep update --rosdistro "$ROS_DISTRO"
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          scripts/install
      - name: Build and test with colcon
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          mkdir /tmp/ws && cd /tmp/ws
          colcon build --symlink-install --base-paths "$GITHUB_WORKSPACE"
          "$GITHUB_WORKSPACE/.ci/loopback" colcon test --base-paths "$GITHUB_WORKSPACE"
          colcon test-result --verbose
      - name: Test
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          make test
