#!/usr/bin/env bash
# Sets up ROS 2 Jazzy in .venv-ros, builds the packages with colcon, and tests them over real DDS.
#   ros/test.sh [--short] [PYTEST ARGUMENTS]      --short plays 3 goals in place of 20
# It needs Linux, Python 3.10 to 3.12 (PYTHON names it), cmake and a C++ compiler, but no installed ROS.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.venv-ros
python=$venv/bin/python
unset _ROS_WHEELS_BOOTSTRAP_COMPLETE PYTHONPATH COLCON_PREFIX_PATH ROS_DISCOVERY_SERVER ROS_STATIC_PEERS
unset PYTHONDONTWRITEBYTECODE # or every node would compile SciPy again
export AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv OMP_NUM_THREADS=1

# Whether the files after $1 differ from when `remember` last saw them under that name.
changed() { ! cat "${@:2}" | cksum | cmp -s - "$venv/.$1"; }
remember() { cat "${@:2}" | cksum >"$venv/.$1"; }

needs=(pyproject.toml ros/test-requirements.txt)
if changed installed "${needs[@]}"; then
    echo "Installing ROS 2 and slotpush in $venv."
    [[ -x $python ]] || "${PYTHON:-python3}" -m venv "$venv"
    "$python" -m pip install --quiet --no-compile --prefer-binary -r ros/test-requirements.txt -e '.[ros,sim,arm]'
    # The wheels' CMake files name the include folders of the machine that built them.
    headers=$("$python" -c 'import numpy, sysconfig; print(sysconfig.get_path("include"), numpy.get_include(), sep=";")')
    { grep -rlZ --include='*.cmake' python/cp3 "$venv/share" || true; } |
        xargs -0r sed -i -E "s|\"[^\"]*python/cp3[^\"]*\"|\"$headers\"|"
    remember installed "${needs[@]}"
fi

space=$venv/colcon
build() {
    echo "Building $1."
    "$python" -m colcon --log-base "$space/log" build --base-paths ros ros/tests/interfaces --packages-select "$1" \
        --build-base "$space/build" --install-base "$space/install" --merge-install "${@:2}" \
        >"$venv/build.log" 2>&1 || { cat "$venv/build.log" && exit 1; }
}
cmake=(--cmake-args -DBUILD_TESTING=OFF "-DPython3_EXECUTABLE=$python" --no-warn-unused-cli)
interfaces=(ros/slotpush_msgs/{CMakeLists.txt,package.xml,msg/*,action/*})
if changed built "${interfaces[@]}"; then
    rm -rf "$space/build/slotpush_msgs"
    build slotpush_msgs "${cmake[@]}"
    remember built "${interfaces[@]}"
fi
# There are no wheels of ros2_control's interfaces.
stand_ins=(ros/tests/interfaces/*/{CMakeLists.txt,*/*})
if changed stood-in "${stand_ins[@]}"; then
    for name in control_msgs controller_manager_msgs; do build "$name" "${cmake[@]}"; done
    remember stood-in "${stand_ins[@]}"
fi
build slotpush_ros
set +u
source "$space/install/setup.sh"
set -u

# DDS would find other machines by multicast. Keep it on loopback, and as root in a network of its own too.
export FASTRTPS_DEFAULT_PROFILES_FILE=$PWD/ros/tests/loopback.xml ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT
export RMW_IMPLEMENTATION=rmw_fastrtps_cpp ROS_DOMAIN_ID=87 ROS_LOG_DIR=$space/log/ros
tests=("$python" -m pytest -c ros/tests/pytest.ini "$@")
if [[ $EUID == 0 ]] && command -v ip >/dev/null && unshare --net true 2>/dev/null; then
    exec unshare --net bash -c 'ip link set lo up && exec "$@"' bash "${tests[@]}" ros/tests
fi
exec "${tests[@]}" ros/tests
