// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A run in configfs, which has no writer.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include "outcome.hpp"
#include "process.hpp"

namespace krping::test {

inline const std::string kConfigfs = "/sys/kernel/config/krping/";

class Named {
 public:
  explicit Named(const std::string& name, const std::string& command = "") : folder_(kConfigfs + name + "/") {
    check(mkdir(folder_.c_str(), 0755), folder_);
    if (command.empty()) return;
    EXPECT_EQ(set("command", command), 0);
    EXPECT_EQ(set("run", "1"), 0);
  }
  ~Named() { remove(); }

  int remove() const { return rmdir(folder_.c_str()); }
  int set(const std::string& name, const std::string& value) const {
    return writeFile(folder_ + name, value + "\n");
  }
  std::string operator[](const std::string& name) const {
    const std::string text = readFile(folder_ + name);
    return text.substr(0, text.size() - 1);
  }
  Outcome report() const { return {0, readFile(folder_ + "report")}; }
  void awaitState(const std::string& state) const {
    await(state, [&] { return (*this)["state"] == state; });
  }

 private:
  std::string folder_;
};

}  // namespace krping::test
