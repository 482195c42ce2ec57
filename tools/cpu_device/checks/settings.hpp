// What the environment asks of the device. `litcuda` sets these from a run's front matter.
#pragma once

#include <cstdlib>
#include <string>

namespace cpu_device {

struct Settings {
  bool uninitialized = true;
  bool shared_races = true;
  bool global_races = true;
  bool streams = true;
  int devices = 1;
  std::string profile;  // the file for memory traffic, if it is to be counted
};

inline const Settings& settings() {
  static const Settings& chosen = *[] {
    const auto variable = [](const char* name) {
      const char* value = std::getenv(name);
      return std::string(value ? value : "");
    };
    const auto is_on = [off = variable("LITCUDA_CHECKS_OFF")](const char* check) {
      return off.find(check) == std::string::npos;
    };
    const int devices = std::atoi(variable("LITCUDA_DEVICES").c_str());
    return new Settings{is_on("uninitialized"),    is_on("shared_races"),
                        is_on("global_races"),     is_on("streams"),
                        devices > 0 ? devices : 1, variable("LITCUDA_PROFILE")};
  }();
  return chosen;
}

}  // namespace cpu_device
