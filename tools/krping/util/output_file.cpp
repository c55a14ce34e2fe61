// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/util/output_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"

namespace krping::tool {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;

// /dev/fd/3 leads there, to a link that stands for an open file and not for its name.
bool isInProc(const fs::path& path) {
  std::error_code absent;
  return fs::canonical(path.parent_path(), absent).string().starts_with("/proc/");
}

// Unlike canonical(), this follows a link to a file that is yet to be made.
fs::path behindLinks(fs::path path) {
  std::error_code absent;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, absent) && !isInProc(path); ++links)
    path = path.parent_path() / fs::read_symlink(path);
  return path;
}

bool writeAll(const File& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file.fd(), text.data(), text.size()));
    if (written < 0) return false;
    text.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

// Only root can give a file away, and some file systems have no modes.
void inheritAccess(const File& heir, const fs::path& path) {
  struct stat old{};
  if (stat(path.c_str(), &old) != 0) return;
  if (fchown(heir.fd(), old.st_uid, old.st_gid) != 0) std::ignore = fchown(heir.fd(), -1, old.st_gid);
  fchmod(heir.fd(), old.st_mode & ACCESSPERMS);
}

std::string uniqueSuffix() {
  return fmt::format("{:x}", std::chrono::system_clock::now().time_since_epoch().count() ^ getpid());
}

}  // namespace

OutputFile::OutputFile(std::string path, const Strings& inputs)
    : path_(std::move(path)), target_(behindLinks(fs::absolute(path_))), kind_(kindOfTarget()) {
  std::error_code absent;
  for (const std::string& input : inputs)
    if (fs::is_regular_file(input, absent) && fs::equivalent(input, target_, absent))
      throw UsageError("{}: writing it would overwrite the input {}", path_, input);
  if (fs::is_directory(target_, absent)) throw UsageError("{}: {}", path_, strerror(EISDIR));
  require(isStandardOutput() || access(target_.c_str(), W_OK) == 0 ||
          (errno == ENOENT && access(target_.parent_path().c_str(), W_OK) == 0));
}

OutputFile::~OutputFile() {
  if (backup_.empty()) return;
  // rename() does nothing if no draft got as far as displacing the file.
  if (rename(backup_.c_str(), target_.c_str()) == 0) unlink(backup_.c_str());
}

OutputFile::Kind OutputFile::kindOfTarget() const {
  if (path_ == kStandardOutput) return Kind::standardOutput;  // even where there is no /proc
  struct stat output{};
  struct stat file{};
  if (stat(target_.c_str(), &file) != 0) return Kind::replaceable;
  if (fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev && output.st_ino == file.st_ino)
    return Kind::standardOutput;
  if (!S_ISREG(file.st_mode)) return Kind::stream;

  // It cannot be renamed over if it is a mount of its own, as in a container, or if its folder is not ours.
  struct statx mount{};
  statx(AT_FDCWD, target_.c_str(), 0, 0, &mount);
  const fs::path folder = target_.parent_path();
  const bool sticky = (fs::status(folder).permissions() & fs::perms::sticky_bit) != fs::perms::none;
  const bool fixed = isInProc(target_) || (mount.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
                     access(folder.c_str(), W_OK) != 0 ||
                     (sticky && geteuid() != 0 && geteuid() != file.st_uid);
  return fixed ? Kind::fixed : Kind::replaceable;
}

bool OutputFile::isSameAs(const OutputFile& other) const {
  std::error_code absent;
  return kind_ != Kind::stream &&
         fs::weakly_canonical(target_, absent) == fs::weakly_canonical(other.target_, absent);
}

void OutputFile::require(bool done) const {
  if (!done) throw UsageError("{}: {}", path_, strerror(errno));
}

void OutputFile::write(std::string_view text) {
  switch (kind_) {
    case Kind::replaceable: replace(text); break;
    case Kind::fixed: overwrite(text); break;
    case Kind::standardOutput: say(text); break;
    case Kind::stream:
      const File file(open(target_.c_str(), O_WRONLY | O_CLOEXEC));
      require(file && writeAll(file, text));
  }
  if (!backup_.empty()) unlink(std::exchange(backup_, "").c_str());
}

void OutputFile::draft(std::string_view text) {
  if (kind_ != Kind::replaceable) return;
  if (!std::exchange(drafted_, true)) {
    const std::string backup = target_.string() + ".old-" + uniqueSuffix();
    if (link(target_.c_str(), backup.c_str()) == 0) backup_ = backup;
  }
  replace(text);
}

void OutputFile::replace(std::string_view text) const {
  const fs::path folder = target_.parent_path();
  const fs::path temporary = folder / (".krping-" + uniqueSuffix());
  const File file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
  require(static_cast<bool>(file));
  inheritAccess(file, target_);
  if (!writeAll(file, text) || fsync(file.fd()) != 0 || rename(temporary.c_str(), target_.c_str()) != 0) {
    const int error = errno;
    unlink(temporary.c_str());
    throw UsageError("{}: {}", path_, strerror(error));
  }
  fsync(File(open(folder.c_str(), O_RDONLY | O_CLOEXEC)).fd());
}

// Makes sure of the room before it touches a byte.
void OutputFile::overwrite(std::string_view text) const {
  const File file(open(target_.c_str(), O_WRONLY | O_CLOEXEC));
  rlimit limit{};
  require(file && getrlimit(RLIMIT_FSIZE, &limit) == 0);
  errno = EFBIG;
  require(text.size() <= limit.rlim_cur);
  require(fallocate(file.fd(), FALLOC_FL_KEEP_SIZE, 0, std::ssize(text)) == 0 || errno == EOPNOTSUPP);
  require(writeAll(file, text) && ftruncate(file.fd(), std::ssize(text)) == 0 && fsync(file.fd()) == 0);
}

}  // namespace krping::tool
