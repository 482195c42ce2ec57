#!/usr/bin/env bash
# Builds OpenCV's CUDA filters for Python, since the wheels that pip installs have no CUDA.
set -euo pipefail

package=opencv-contrib-python-headless
version=4.14.0.94

usage() {
  cat <<END
usage: $0 FOLDER [SOURCE]

Builds cv2 into FOLDER, for the python3 and nvcc on PATH and the cards in this machine.
Then put FOLDER on PYTHONPATH. If the build is interrupted, the same command resumes it.

SOURCE is the unpacked source of $package $version, for a machine
with no network. Without it, pip fetches the source.
CUDA_ARCH_BIN=8.6 builds for another card, and CMAKE_BUILD_PARALLEL_LEVEL limits the jobs.
END
}
fail() {
  echo "$*" >&2
  exit 1
}

case "$#:${1:-}" in
  1:-h | 1:--help) usage && exit ;;
  [12]:[!-]*) ;;
  *) fail "$(usage)" ;;
esac
folder=$(realpath -m "$1")
work=$folder/work
source=$(realpath -m "${2:-$work/source}")

# OpenCV's own answer to most of these is to build without CUDA, or without Python.
if [ $# = 2 ] && ! [[ -d $source/opencv && -d $source/opencv_contrib ]]; then
  fail "$2 is not the source of $package: it must hold opencv/ and opencv_contrib/."
fi
for program in cmake ninja nvcc python3; do
  command -v $program >/dev/null || fail "$program is not on PATH."
done
python3 -c 'import numpy' 2>/dev/null || fail "$(command -v python3) has no NumPy."
headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
[ -f "$headers/Python.h" ] || fail "Python.h is not in $headers. Debian has it in python3-dev."
cards=${CUDA_ARCH_BIN:-$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | sort -u)} ||
  fail "No GPU was found. Name the compute capability to build for, as in CUDA_ARCH_BIN=8.6."
nvcc -E -x c++ -include npp.h /dev/null >/dev/null ||
  fail "OpenCV needs NPP, which NVIDIA's full toolkit has, and conda-forge's libnpp-dev."

if [ ! -d "$source" ]; then
  # pip runs the package's setup.py even to download it, and that fails with scikit-build 1.0.
  python3 -m pip install --quiet --upgrade --target "$work/tools" \
    scikit-build==0.18.1 setuptools==80.9.0
  PYTHONPATH=$work/tools python3 -m pip download --no-deps --no-build-isolation \
    --no-binary $package --dest "$work" $package==$version
  tar -xf "$work"/*-$version.tar.gz -C "$work"
  mv "$work"/*-$version "$source"
fi

options=(
  -DBUILD_LIST=cudev,cudafilters,python3 # and what they need: core, imgproc and cudaarithm
  -DOPENCV_EXTRA_MODULES_PATH="$source/opencv_contrib/modules"
  -DWITH_CUDA=ON -DENABLE_CUDA_FIRST_CLASS_LANGUAGE=ON -DCMAKE_CUDA_COMPILER="$(command -v nvcc)"
  -DCUDA_ARCH_BIN="${cards//$'\n'/;}" -DCUDA_ARCH_PTX=
  -DPYTHON3_EXECUTABLE="$(command -v python3)" -DPYTHON3_INCLUDE_PATH="$headers"
  -DCPU_DISPATCH= # one version of each CPU function, not one for each generation of processor
  # One folder that can be moved: the module, with its libraries in lib/.
  -DCMAKE_INSTALL_PREFIX="$folder" -DOPENCV_LIB_INSTALL_PATH=lib
  -DOPENCV_SKIP_PYTHON_LOADER=ON -DOPENCV_PYTHON3_INSTALL_PATH=.
  -DCMAKE_INSTALL_RPATH='$ORIGIN;$ORIGIN/lib'
)
# The filters use none of these, and some would be downloaded.
for feature in ADE AVIF CAROTENE CUBLAS CUDNN CUFFT EIGEN FFMPEG FLATBUFFERS GSTREAMER GTK IPP ITT \
  JASPER JPEG KLEIDICV LAPACK NVCUVENC NVCUVID OBSENSOR OPENCL OPENEXR OPENJPEG PNG PROTOBUF TIFF \
  V4L VA VA_INTEL VTK WEBP; do
  options+=("-DWITH_$feature=OFF")
done
for part in JAVA PERF_TESTS TESTS opencv_apps; do options+=("-DBUILD_$part=OFF"); done

cmake -GNinja -S "$source/opencv" -B "$work/build" -Wno-dev -DCMAKE_BUILD_TYPE=Release "${options[@]}"
cmake --build "$work/build" --target opencv_python3
for component in libs python; do
  cmake --install "$work/build" --strip --component $component
done

PYTHONPATH=$folder${PYTHONPATH:+:$PYTHONPATH} python3 -c 'import cv2; cv2.cuda.createGaussianFilter'
printf 'OpenCV is built, and %q can be deleted. To use it:\nexport PYTHONPATH=%q\n' "$work" "$folder"
