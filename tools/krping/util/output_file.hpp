// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A file that the user has named for our output. Whatever fails throws a UsageError that names it.
#pragma once

#include <filesystem>
#include <string_view>

#include "tools/krping/util/common.hpp"

namespace krping::tool {

class OutputFile : Pinned {
 public:
  static constexpr const char* kStandardOutput = "/dev/stdout";

  // Changes nothing, but refuses what could not be written, and any of the inputs under whatever name.
  explicit OutputFile(std::string path, const Strings& inputs = {});
  ~OutputFile();

  const std::string& path() const { return path_; }
  bool isSameAs(const OutputFile& other) const;
  bool isStandardOutput() const { return kind_ == Kind::standardOutput; }
  // A regular file has all of the text, on its disk, or else what it had before we came.
  void write(std::string_view text);
  // What a crash should leave, if it comes before write(). What can be written only once gets no drafts.
  void draft(std::string_view text);

 private:
  enum class Kind { replaceable, fixed, stream, standardOutput };

  Kind kindOfTarget() const;
  void require(bool done) const;
  void replace(std::string_view text) const;
  void overwrite(std::string_view text) const;

  std::string path_;
  std::filesystem::path target_;  // behind its symbolic links
  Kind kind_;
  bool drafted_ = false;
  std::string backup_;  // another name of the file that the drafts have displaced
};

}  // namespace krping::tool
