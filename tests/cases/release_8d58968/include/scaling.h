#pragma once
__device__ int scaled(int x);
const char* name();
const char* version();
