#error not for this platform
