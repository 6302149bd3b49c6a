cmake_minimum_required(VERSION 3.18)
project(slotpush_cpp LANGUAGES CXX)

find_package(nlohmann_json 3 REQUIRED)
find_package(ZLIB REQUIRED)
# Microsoft's archives and conda-forge's package keep the headers in different folders.
find_path(ONNXRUNTIME_INCLUDE onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(run_bundle main.cpp bundle.cpp)
target_compile_features(run_bundle PRIVATE cxx_std_17)
target_include_directories(run_bundle SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE})
target_link_libraries(run_bundle PRIVATE ${ONNXRUNTIME_LIBRARY} nlohmann_json::nlohmann_json ZLIB::ZLIB)
# conda-forge's onnxruntime needs the libstdc++ beside it, which may be newer than the compiler's.
get_filename_component(ONNXRUNTIME_FOLDER ${ONNXRUNTIME_LIBRARY} DIRECTORY)
target_link_directories(run_bundle PRIVATE ${ONNXRUNTIME_FOLDER})
