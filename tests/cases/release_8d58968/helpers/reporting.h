#pragma once
#include <fstream>
#include <string>

inline void report(const std::string& keys) {
  std::ofstream("report.jsonl", std::ios::app) << '{' << keys << "}\n";
}
