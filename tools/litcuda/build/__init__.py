"""The plan, the CMake tree and publishing."""
