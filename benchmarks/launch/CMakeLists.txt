# Built into build/bin, to be run by hand.
add_executable(launch-cost LaunchCost.cpp)
target_link_libraries(launch-cost PRIVATE nautilus_runtime)
