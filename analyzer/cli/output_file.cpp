#include "analyzer/cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "analyzer/input/core/core_reader.h"
#include "analyzer/input/input_error.h"
#include "analyzer/input/mapped_file.h"
#include "analyzer/input/pack/pack_reader.h"
#include "analyzer/input/run_record.h"
#include "analyzer/input/tape/tape_image.h"

namespace oomtape {
namespace {

namespace fs = std::filesystem;

std::atomic<const char*> unfinished = nullptr;

void remove_and_end(int signal) {
  if (const char* path = unfinished) unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void remove_on_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ}) {
    struct sigaction now {};
    sigaction(signal, nullptr, &now);
    if (now.sa_handler == SIG_DFL) std::signal(signal, remove_and_end);
  }
}

// std::filesystem::equivalent refuses to compare pipes and devices.
bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

std::string unless_evidence(const std::string& path, const std::vector<std::string>& inputs) {
  std::error_code error;
  if (path == "-" || !fs::is_regular_file(path, error)) return path;
  const auto refuse = [&](const std::string& what) {
    throw InputError(path, "this is " + what + ", which is kept. Choose another name");
  };
  for (const std::string& input : inputs) {
    if (is_same_file(input == "-" ? "/dev/stdin" : input, path)) refuse("one of the inputs");
  }
  const MappedFile file(path);
  if (is_tape(file.bytes())) refuse("a tape");
  if (is_pack(file.bytes())) refuse("a pack");
  if (may_be_core(file.bytes())) refuse("a core dump, a program or a zstd file");
  if ((path.ends_with(kClosedRecord) || path.ends_with(kOpenRecord)) && RunRecords::read(path)) {
    refuse("the record of a run");
  }
  return path;
}

}  // namespace

// The standard library's file buffer takes no descriptor, and does not say why a write failed.
class OutputFile::Buffer : public std::streambuf {
 public:
  Buffer(int descriptor, std::string name) : file(descriptor), name_(std::move(name)) {
    if (file < 0) throw InputError(name_, std::strerror(errno));
    setp(bytes_.begin(), bytes_.end());
  }
  ~Buffer() override { close(file); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  int file;
  Bytes written = 0;

 private:
  int sync() override {
    for (const char* rest = pbase(); rest != pptr();) {
      const ssize_t done = write(file, rest, pptr() - rest);
      if (done < 0 && errno == EINTR) continue;
      if (done < 0) throw InputError(name_, std::strerror(errno));
      rest += done;
      written += done;
    }
    setp(bytes_.begin(), bytes_.end());
    return 0;
  }

  int_type overflow(int_type byte) override {
    sync();
    return byte == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(byte));
  }

  std::string name_;
  std::array<char, 256 * kKiB> bytes_{};
};

OutputFile::OutputFile(const std::string& path, const std::vector<std::string>& inputs)
    : OutputFile(unless_evidence(path, inputs)) {}

OutputFile::OutputFile(std::string path)
    : name_(std::move(path)), standard_(name_ == "-" || is_same_file(name_, "/dev/stdout")) {
  if (name_.empty()) throw InputError("the output", "its name is empty");
  std::error_code error;
  int file = -1;
  if (standard_) {
    name_ = "standard output";
    file = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  } else if (fs::exists(name_, error) && !fs::is_regular_file(name_, error)) {
    file = open(name_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
  } else {
    target_ = fs::weakly_canonical(name_, error);
    if (error) throw InputError(name_, error.message());
    partial_ = target_ + ".partial-XXXXXX";
    remove_on_signals();
    file = mkostemp(partial_.data(), O_CLOEXEC);
    if (file >= 0) unfinished = partial_.c_str();
  }
  buffer_ = std::make_unique<Buffer>(file, name_);
  stream_.rdbuf(buffer_.get());
  stream_.exceptions(std::ios::badbit);
}

OutputFile::~OutputFile() {
  if (const char* path = unfinished.exchange(nullptr)) unlink(path);
}

void OutputFile::refuse_terminal() const {
  if (isatty(buffer_->file) == 0) return;
  throw InputError(name_, "this is a terminal, and the output is not text. Name a file with -o");
}

Bytes OutputFile::finish() {
  stream_.flush();
  if (close(std::exchange(buffer_->file, -1)) != 0 ||
      (!partial_.empty() && rename(partial_.c_str(), target_.c_str()) != 0)) {
    throw InputError(name_, std::strerror(errno));
  }
  unfinished = nullptr;
  return buffer_->written;
}

}  // namespace oomtape
